// Sixteen games of catch. Replace `Game` with your own.
import { Client, RunOver } from "./paceline.js";

const SIDE = 4;
const PADDLE = 0.2;
const port = Number(new URLSearchParams(location.search).get("port") ?? 7001);

class Game {
  paddle = Math.random();
  ball = { x: Math.random(), y: 0, drift: (Math.random() - 0.5) * 0.04 };

  observe() {
    return [this.ball.x - this.paddle, this.ball.x, this.ball.y, this.ball.drift];
  }

  /** Actions are left, stay and right. */
  step(action) {
    const { ball } = this;
    this.paddle = Math.min(1, Math.max(0, this.paddle + 0.06 * (action - 1)));
    ball.x += ball.drift;
    ball.y += 0.05;
    if (ball.x < 0 || ball.x > 1) ball.drift *= -1;
    const terminated = ball.y >= 1;
    const caught = terminated && Math.abs(ball.x - this.paddle) < PADDLE / 2;
    return { observation: this.observe(), reward: Number(caught), terminated };
  }

  draw(pen) {
    pen.fillStyle = "#1b2430";
    pen.fillRect(0, 0, 1, 1);
    pen.fillStyle = "#6cf";
    pen.fillRect(Math.min(1 - PADDLE, Math.max(0, this.paddle - PADDLE / 2)), 0.96, PADDLE, 0.04);
    pen.fillStyle = "#fc6";
    pen.fillRect(0.95 * this.ball.x, 0.91 * this.ball.y, 0.05, 0.05);
  }
}

const games = Array.from({ length: SIDE * SIDE }, () => new Game());
const recent = []; // the last 200 balls: 1 if caught
const status = document.getElementById("status");
const pen = document.getElementById("screen").getContext("2d");

function draw() {
  const cell = pen.canvas.width / SIDE;
  pen.reset();
  games.forEach((game, id) => {
    pen.setTransform(cell - 8, 0, 0, cell - 8, (id % SIDE) * cell + 4, Math.floor(id / SIDE) * cell + 4);
    game.draw(pen);
  });
  requestAnimationFrame(draw);
}

/** An action of null means that the game is over, or that the server was restarted. */
function advance(id, action) {
  if (action === null) return { observation: (games[id] = new Game()).observe() };
  const step = games[id].step(action);
  if (step.terminated) {
    recent.splice(0, recent.push(step.reward) - 200);
    const caught = recent.filter(Boolean).length;
    status.textContent = `Caught ${caught} of the last ${recent.length} balls`;
  }
  return step;
}

async function play() {
  const spaces = [{ box: { shape: [4] } }, { discrete: 3 }];
  const client = new Client(`ws://127.0.0.1:${port}`, ...spaces, { patience: Infinity });
  let actions = new Map(games.map((_, id) => [id, null]));
  for (;;) {
    const steps = new Map([...actions].map(([id, action]) => [id, advance(id, action)]));
    actions = await client.exchange(steps);
    if (!fast.checked) await new Promise((resolve) => setTimeout(resolve, 15));
  }
}

const fast = document.getElementById("fast");
fast.checked = new URLSearchParams(location.search).has("fast");
draw();
play().catch((error) => {
  status.textContent += error instanceof RunOver ? ". The run is over." : `. ${error.message}`;
});
