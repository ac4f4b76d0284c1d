import { render } from "preact";
import { App } from "./app.js";

document.body.replaceChildren();
render(<App isServed={"served" in document.body.dataset} />, document.body);
