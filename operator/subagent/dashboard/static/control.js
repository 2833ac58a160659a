// Whether this tab has taken its run over. It lasts through a reload, a lost connection and the run's other pages.
import { connect } from "./socket.js";

const { uid, terminal: address } = document.getElementById("main").dataset;
const key = `control:${uid}`;

export const has = (flag) => flag in document.getElementById("heading").dataset;
export const heldSize = () => JSON.parse(sessionStorage.getItem(key));
export const hold = (size) => sessionStorage.setItem(key, JSON.stringify(size));
export const release = () => sessionStorage.removeItem(key);

// After `leave()`, the server ends the socket once the sandbox has heard it. Until then, each new connection repeats it.
export function attach(mode, size, handlers) {
  let isLeaving = false;
  const onOpen = () => isLeaving && leave();
  const socket = connect(() => `${address}&${new URLSearchParams({ mode, ...size() })}`, { ...handlers, onOpen });

  function leave() {
    isLeaving = true;
    socket.send("leave");
  }

  return { ...socket, leave };
}
