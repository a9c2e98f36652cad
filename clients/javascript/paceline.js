// Connects a simulator in a browser or in Node to `paceline serve --ws-port`. MIT licence.
//
// An action of null means that the agent's episode is over, and that it should start another.
// That is also the answer when the connection was lost; the next start then connects again.

const VERSION = 1;

/** The server found a mistake, which the message names, and has closed the connection. */
export class Refused extends Error {}

/** The run has ended. */
export class RunOver extends Error {}

export class Client {
  #url;
  #hello;
  #patience;
  #link = null; // a promise, while a connection is open or being opened
  #playing = new Set();
  #orphans = new Set(); // agents whose episodes went with a connection
  #metrics = {};

  /**
   * Spaces are declared as in the protocol, such as {box: {shape: [4]}} and {discrete: 2}.
   * `patience` is how many seconds to keep trying a server that is not there.
   */
  constructor(url, observationSpace, actionSpace, options = {}) {
    const { masks = false, evaluation = false, maxEpisodeSteps, token, patience = 60 } = options;
    this.#url = url;
    this.#patience = patience;
    this.#hello = {
      type: "hello",
      version: VERSION,
      observation_space: observationSpace,
      action_space: actionSpace,
      max_episode_steps: maxEpisodeSteps,
      masks,
      evaluation,
      token,
    };
  }

  /** Begin an episode, and resolve to the first action. */
  async start(observation, mask) {
    for (;;) {
      const action = (await this.exchange(new Map([[0, { observation, mask }]]))).get(0);
      if (action !== null) return action;
    }
  }

  /** Report what the last action led to, and resolve to the next. */
  async step(observation, reward, terminated = false, truncated = false, mask = undefined) {
    if (typeof reward !== "number") throw new TypeError("reward must be a number.");
    const step = { observation, reward, terminated, truncated, mask };
    return (await this.exchange(new Map([[0, step]]))).get(0);
  }

  /**
   * Send a Map from agent id to {observation, reward, terminated, truncated, mask}, and resolve to
   * a Map of actions. A step without a reward begins an episode. A game loop need not await it.
   */
  async exchange(steps) {
    const actions = new Map([...steps.keys()].map((agent) => [agent, null]));
    const sent = [...steps]
      .map(([agent, step]) => ({ ...step, agent, first: step.reward === undefined }))
      .filter((step) => !this.#orphans.delete(step.agent) || step.first);
    // Written now, since the caller may go on to change its arrays.
    const text = toJson({ type: "steps", steps: sent, metrics: this.#metrics });
    this.#metrics = {};

    const opening = (this.#link ??= this.#connect());
    let reply = null;
    try {
      reply = await (await opening).ask(text);
    } finally {
      if (reply === null) this.#lose(opening, actions.keys());
    }
    reply?.actions.forEach((action, number) => {
      const { agent } = sent[number];
      actions.set(agent, action);
      if (action === null) this.#playing.delete(agent);
      else this.#playing.add(agent);
    });
    return actions;
  }

  /** Numbers of your own for the run's reports. They go with the next step. */
  log(metrics) {
    Object.assign(this.#metrics, metrics);
  }

  close() {
    this.#link?.then((link) => link.close()).catch(() => {});
    this.#lose(this.#link, []);
  }

  #lose(link, told) {
    if (this.#link === link) {
      this.#link = null;
      this.#playing.forEach((agent) => this.#orphans.add(agent));
      this.#playing.clear();
    }
    for (const agent of told) this.#orphans.delete(agent);
  }

  async #connect() {
    const deadline = Date.now() + 1000 * this.#patience;
    for (let pause = 50; ; pause = Math.min(2 * pause, 1000)) {
      const link = new Link(new WebSocket(this.#url));
      if (await link.ask(toJson(this.#hello))) return link;
      if (Date.now() >= deadline) {
        throw new Error(`No Paceline server at ${this.#url}, or it does not allow this page.`);
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
}

const TOO_LARGE = 1009; // the close code for a message over the limit

/** One connection. Replies come in the order of their messages. */
class Link {
  #socket;
  #opened;
  #waiting = [];
  #ending; // null once the connection is lost, or the error that the server ended it with

  constructor(socket) {
    this.#socket = socket;
    this.#opened = new Promise((resolve) => {
      socket.onopen = resolve;
      socket.onclose = socket.onerror = ({ code }) =>
        resolve(this.#end(code === TOO_LARGE ? new Refused("The message is too large.") : null));
    });
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.type === "error") this.#end(new Refused(message.message));
      else if (message.type === "done") this.#end(new RunOver("The run is over."));
      else this.#waiting.shift()?.(message);
    };
  }

  /** The reply, or null if the connection is lost. */
  async ask(text) {
    await this.#opened;
    let reply = null;
    if (this.#ending === undefined) {
      this.#socket.send(text);
      reply = await new Promise((resolve) => this.#waiting.push(resolve));
    }
    if (reply === null && this.#ending) throw this.#ending;
    return reply;
  }

  close() {
    this.#socket.close();
  }

  #end(ending) {
    if (this.#ending === undefined) this.#ending = ending;
    for (const resolve of this.#waiting.splice(0)) resolve(null);
  }
}

function toJson(message) {
  return JSON.stringify(message, (key, value) => {
    if (ArrayBuffer.isView(value)) return Array.from(value);
    // As text, a space's bound is understood, and anything else is refused by name.
    if (typeof value !== "number" || Number.isFinite(value)) return value;
    return String(value).replace("Infinity", "inf");
  });
}
