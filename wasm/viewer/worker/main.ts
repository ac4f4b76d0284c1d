// The worker: it calls the methods of a session for the page.

import { causeOf, WdsError } from "../../lib/errors.js";
import type { Cause } from "../../lib/index.js";
import type { Opening, Reply, Request } from "../protocol.js";
import { openDataset } from "./opening.js";
import { Session } from "./session.js";

const reply = (message: Reply) => postMessage(message);
const running = new Map<number, AbortController>();
let session: Session | undefined;

async function call(method: string, parameters: unknown[], signal: AbortSignal): Promise<unknown> {
  if (session) return session.call(method, parameters, signal);
  const opened = await openDataset(parameters[0] as Opening);
  session = new Session(opened, (status) => reply({ status }));
  return opened.overview;
}

function failureOf(error: unknown): Cause {
  if (error instanceof WdsError) return causeOf(error);
  const kind = error instanceof DOMException && error.name === "AbortError" ? "cancelled" : "internal";
  const [problem, remedy] = [String(error), "Load the page again. If it happens again, please report it"];
  return { kind, message: problem, shard: null, offset: null, member: null, problem, remedy };
}

addEventListener("message", async ({ data: request }: MessageEvent<Request>) => {
  const { id } = request;
  if (request.method === undefined) return running.get(id)?.abort();
  const controller = new AbortController();
  running.set(id, controller);
  try {
    reply({ id, value: await call(request.method, request.parameters, controller.signal) });
  } catch (error) {
    reply({ id, failure: failureOf(error) });
  } finally {
    running.delete(id);
  }
});
