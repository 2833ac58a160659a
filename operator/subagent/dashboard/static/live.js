// Keeps a page current. The server renders; this applies what it sends, and keeps the clocks ticking.
import { connect } from "./socket.js";

const PATIENCE = 3; // failed attempts before the person is told
const feed = document.querySelector("[data-live]")?.dataset.live;
const search = document.getElementById("search");
let clockSkew = 0;

// Changes only what differs, so that focus, selection and scroll position survive an update.
function morph(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName || node.nodeType !== Node.ELEMENT_NODE) return node.replaceWith(wanted);
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);

  const children = [...wanted.childNodes];
  const ids = new Set(children.map((child) => child.id));
  for (const child of [...node.children]) if (child.id && !ids.has(child.id)) child.remove();
  children.forEach((child, index) => {
    const here = node.childNodes[index] ?? null;
    const match = child.id ? node.children.namedItem(child.id) : here?.id ? null : here;
    if (!match) return node.insertBefore(child, here);
    if (match !== here) node.insertBefore(match, here);
    morph(match, child);
  });
  while (node.childNodes.length > children.length) node.lastChild.remove();
}

function showLocalTimes(root) {
  for (const element of root.querySelectorAll("time")) {
    const time = new Date(element.dateTime);
    const isToday = time.toDateString() === new Date().toDateString();
    element.textContent = time.toLocaleString([], { timeStyle: "medium", dateStyle: isToday ? undefined : "short" });
  }
}

function tick() {
  for (const element of document.querySelectorAll("[data-since]")) {
    const seconds = Math.max(0, Math.floor(Date.now() / 1000 + clockSkew - element.dataset.since));
    const parts = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map((part) => String(Math.floor(part)).padStart(2, "0"));
    element.firstElementChild.textContent = parts.join(":").replace(/^(00:)?0?/, "");
    element.querySelector("progress")?.setAttribute("value", seconds);
  }
}

function report(state, trouble) {
  const [connection, banner] = ["connection", "trouble"].map((id) => document.getElementById(id));
  if (connection.textContent !== state) connection.textContent = connection.className = state;
  banner.hidden = !trouble;
  banner.textContent = trouble ?? "";
}

function apply({ html, trouble, now }) {
  const focused = document.activeElement;
  const template = document.createElement("template");
  template.innerHTML = html;
  showLocalTimes(template.content);
  for (const region of [...template.content.children]) morph(document.getElementById(region.id), region);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // its row has moved
  clockSkew = now - Date.now() / 1000;
  tick();
  report(trouble ? "Stale" : "Live", trouble);
  document.dispatchEvent(new Event("updated"));
}

function filterLive(socket) {
  search.addEventListener("submit", (event) => event.preventDefault());
  search.addEventListener("input", () => {
    const fields = new FormData(search);
    const query = new URLSearchParams([...fields].filter(([, value]) => value));
    history.replaceState(null, "", query.size ? `?${query}` : "/");
    socket.send(`${fields.get("show") ?? ""} ${fields.get("q")}`);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search.elements.q) return;
    event.preventDefault();
    search.elements.q.focus();
  });
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.opens) document.getElementById(target.dataset.opens).showModal();
});
showLocalTimes(document);

if (feed) {
  const socket = connect(() => (search ? feed + location.search : feed), {
    onMessage: apply,
    onLost: (failures) =>
      report("Reconnecting", failures < PATIENCE ? null : "This page is not being updated. Reload it to see why."),
    onEnded: (reason) => report("Offline", reason),
  });
  setInterval(tick, 1000);
  if (search) filterLive(socket);
}
