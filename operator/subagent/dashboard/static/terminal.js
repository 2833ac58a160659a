// The agent's terminal. Read-only is the server's decision; this only keeps the keyboard out of the way.
import * as control from "./control.js";
import { scrollBack } from "./history.js";
import { FitAddon } from "./xterm-fit.js";
import { Terminal } from "./xterm.js";

const MESSAGE_BYTES = 16 * 1024; // a long paste goes in parts
const NEW_LINE = "\n"; // Ctrl+J, which needs no extended keys to pass through tmux
const { has } = control;
const [panel, screen, layer, heading, takeOver, reconnect, scroll] = [
  "terminal", "screen", "history", "heading", "control", "reconnect", "scroll",
].map((id) => document.getElementById(id));
const style = getComputedStyle(screen);
// xterm.js measures each symbol once, so its font must be there first.
await document.fonts.load(`13px ${style.fontFamily}`, "⏺⎿").catch(() => {});
const options = {
  fontFamily: style.fontFamily,
  fontSize: matchMedia("(max-width: 560px)").matches ? 11 : 13,
  theme: { background: style.backgroundColor, foreground: style.color },
};
const terminal = new Terminal({ ...options, scrollback: 0 }); // tmux owns the screen
const fit = new FitAddon();
terminal.loadAddon(fit);
terminal.open(screen);
fit.fit();

let socket = null;
let inControl = false;
let state = "waiting"; // then connecting, attached, leaving or ended
let endedBecause = "";
let pod = null; // the one that was last attached to

const size = () => ({ columns: terminal.cols, rows: terminal.rows });
const history = scrollBack(screen.parentElement, layer, options, () => {
  show();
  if (inControl && !history.isOpen()) terminal.focus();
});

function describe() {
  if (history.isOpen()) return ["History", "This is a copy, and the agent goes on. Scroll to its end to return."];
  if (state === "ended") return ["Closed", endedBecause];
  if (state === "leaving") return ["Leaving", ""];
  if (state === "connecting") return ["Connecting", inControl ? "A run that you have taken over waits five minutes for you." : ""];
  if (state === "waiting") {
    return has("final") ? ["No terminal", "The run's sandbox has gone."] : ["Waiting", "The terminal opens when the agent works."];
  }
  if (has("final")) return ["Finished", "This is the agent's last screen."];
  if (!inControl) return ["Read-only", "You are watching. Nothing that you type is sent."];
  return ["In control", "Once you have typed, the run ends when you choose Leave and the agent is idle. F6 frees the keyboard."];
}

function show() {
  const [mode, hint] = describe();
  document.getElementById("mode").textContent = mode;
  document.getElementById("hint").textContent = hint;
  panel.classList.toggle("in-control", inControl && state === "attached");
  reconnect.hidden = state !== "ended" || !has("attachable");
  scroll.hidden = state !== "attached" && !history.isOpen();
  scroll.textContent = history.isOpen() ? "Back to live" : "Scroll back";
  if (!takeOver) return;
  takeOver.hidden = state === "waiting" || state === "ended" || (has("final") && !inControl);
  takeOver.disabled = inControl && state !== "attached"; // only the sandbox can be told of leaving
  takeOver.textContent = inControl ? "Leave" : "Take over";
}

function attach(withControl) {
  socket?.close();
  [inControl, state, pod] = [withControl, "connecting", heading.dataset.pod];
  if (inControl) control.hold(size());
  socket = control.attach(inControl ? "control" : "watch", size, {
    onMessage(bytes) {
      if (state === "connecting") {
        state = "attached";
        terminal.reset();
        socket.send(JSON.stringify(size()));
        show();
      }
      terminal.write(bytes);
    },
    onLost() {
      if (state !== "leaving") state = "connecting";
      show();
    },
    onEnded(reason) {
      const hasLeft = state === "leaving";
      control.release();
      [inControl, state, endedBecause] = [false, "ended", reason];
      if (hasLeft) attach(false);
      else show();
    },
  });
  show();
  if (inControl) terminal.focus();
}

function leave() {
  state = "leaving";
  socket.leave();
  show();
}

function type(bytes) {
  for (let start = 0; inControl && start < bytes.length; start += MESSAGE_BYTES) {
    socket.send(bytes.subarray(start, start + MESSAGE_BYTES));
  }
}

// Returns whether xterm.js should turn the key into bytes for the agent.
function route(event) {
  if (!inControl) return false;
  const shortcut = event.ctrlKey && !event.altKey && event.key.toLowerCase();
  if (shortcut === "v" || (shortcut === "c" && terminal.hasSelection())) return false; // the browser pastes or copies
  const isNewLine = event.key === "Enter" && event.shiftKey;
  if (!isNewLine && event.key !== "F6") return true;
  event.preventDefault();
  if (event.type !== "keydown") return false;
  if (isNewLine) terminal.input(NEW_LINE);
  else takeOver.focus(); // Tab and Escape belong to the agent, so another key must lead out
  return false;
}

function follow() {
  if (has("final")) control.release();
  const isNewPod = state === "waiting" || (state === "ended" && pod !== heading.dataset.pod);
  if (isNewPod && has("attachable")) attach(Boolean(takeOver && control.heldSize()));
  else show();
}

terminal.onData((text) => type(new TextEncoder().encode(text)));
terminal.onBinary((text) => type(Uint8Array.from(text, (character) => character.charCodeAt(0))));
terminal.onResize(() => socket?.send(JSON.stringify(size())));
terminal.attachCustomKeyEventHandler(route);
new ResizeObserver(() => fit.fit()).observe(screen);
takeOver?.addEventListener("click", () => {
  history.close();
  if (inControl) leave();
  else attach(true);
});
reconnect.addEventListener("click", () => attach(false));
scroll.addEventListener("click", history.toggle);
document.addEventListener("updated", follow);
follow();
