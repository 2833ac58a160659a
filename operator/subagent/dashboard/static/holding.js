// On a run's other pages, keeps the keyboard attached for a tab that has taken over, so that the run waits.
import { attach, has, heldSize, release } from "./control.js";

const banner = document.getElementById("holding");
const leave = banner.querySelector("button");
let socket = null;

function stop() {
  socket?.close();
  banner.hidden = true;
}

function follow() {
  if (has("final")) release();
  if (!heldSize()) return stop();
  if (socket || !has("attachable")) return;
  banner.hidden = false;
  socket = attach("control", heldSize, {
    onMessage: () => (leave.disabled = false),
    onLost: () => (leave.disabled = true),
    onEnded: stop,
  });
}

leave.addEventListener("click", () => {
  socket.leave();
  release();
  [socket, banner.hidden] = [null, true];
});
document.addEventListener("updated", follow);
follow();
