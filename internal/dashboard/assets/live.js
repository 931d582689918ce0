// Keeps the page current. It asks once a second, and the server answers 304 while nothing has changed.
// Unlike a stream, that holds none of the browser's six connections, however many tabs are open.
"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

document.addEventListener("click", (event) => {
  if (event.target.id !== "theme") return;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Going back to the system's theme means following it again.
  if (root.dataset.theme === system) delete root.dataset.theme;
  localStorage.theme = root.dataset.theme || "";
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const command = target.previousElementSibling;
  getSelection().selectAllChildren(command);
  // Where the browser refuses, the command is at least selected.
  await navigator.clipboard.writeText(command.textContent).then(() => (target.textContent = "Copied"), () => {});
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  document.getElementById("find")?.select();
});

// morph changes only what differs, which keeps scrolling, selection, focus and opened details.
function morph(node, next) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== next.nodeValue) node.nodeValue = next.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || node.getAttribute(name) === value) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const named = new Map([...node.children].filter((child) => child.id).map((child) => [child.id, child]));
  const wanted = new Set([...next.children].map((child) => child.id));
  for (const [id, child] of named) if (!wanted.has(id)) child.remove();
  let at = node.firstChild;
  for (const child of [...next.childNodes]) {
    const twin = child.id ? named.get(child.id) : at && !at.id && at.nodeName === child.nodeName ? at : null;
    named.delete(child.id);
    if (twin) morph(twin, child);
    if (twin && twin === at) at = at.nextSibling;
    else node.insertBefore(twin || child, at);
  }
  while (at) {
    const surplus = at;
    at = at.nextSibling;
    surplus.remove();
  }
}

let signedOut = false;

async function refresh() {
  const response = await fetch(location.href, {
    headers: { "If-None-Match": document.body.dataset.version || '"none"' },
    signal: AbortSignal.timeout(10000),
  });
  if (response.status === 304) return;
  const next = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!next.body.dataset.version && !next.getElementById("notice")) throw new Error(`not a page: ${response.status}`);
  document.title = next.title;
  // A notice replaces the whole page, so nothing of the fleet stays on the screen without the right to it.
  morph(document.body, next.body);
  signedOut = response.status === 401;
}

async function follow() {
  if (!document.hidden) {
    const failed = await refresh().then(() => false, () => true);
    root.classList.toggle("offline", failed);
  }
  if (!signedOut) setTimeout(follow, 1000);
}

document.addEventListener("DOMContentLoaded", follow);
