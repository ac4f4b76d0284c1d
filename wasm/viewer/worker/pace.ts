// Work on what is in memory never waits, so it has to make room for messages by itself.

const LONGEST_RUN = 20;
let lastBreath = 0;

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((wake) => setTimeout(wake, milliseconds));
}

export async function breathe(): Promise<void> {
  if (performance.now() - lastBreath < LONGEST_RUN) return;
  await sleep(0);
  lastBreath = performance.now();
}
