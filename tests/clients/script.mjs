// Prints a line for each thing that happens, and pauses where the test restarts the server.
import { once } from "node:events";
import { Client, Refused, RunOver } from "../../clients/javascript/paceline.js";

const observations = { dict: { v: { box: { shape: [2], low: -Infinity } }, n: { discrete: 9 } } };
const actions = { tuple: [{ discrete: { n: 3, start: -200 } }, { box: { shape: [1], low: 1, high: 2 } }] };
const client = new Client(process.argv[2], observations, actions, { masks: true });
const seen = (x) => ({ v: new Float32Array([x, 0.25]), n: 3 });
const mask = [true, true, false];
const show = (action) => console.log(action ? `${action[0]} ${action[1][0]}` : "none");
const pause = () => (console.log("pause"), once(process.stdin, "data"));

show(await client.start(seen(1), mask));
client.log({ fuel: 2 });
show(await client.step(seen(2), 0.5, false, true, mask));
const scene = await client.exchange(new Map(["a", "b"].map((id) => [id, { observation: seen(3), mask }])));
show(scene.get("b"));
await client.start(seen(NaN), mask).catch((error) => console.log(error instanceof Refused, error.message));
await client.start(seen(4), mask);
await pause();
show(await client.step(seen(5), 1, false, false, mask));
show(await client.start(seen(6), mask));
await pause();
await client.step(seen(7), 1, false, false, mask).catch((error) => console.log(error instanceof RunOver));
process.exit();
