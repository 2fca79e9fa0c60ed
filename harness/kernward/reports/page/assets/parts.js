// Unpacking the parts, and the buttons that lengthen a list with them.

const unpacked = new Map();
const grouped = (count) => count.toLocaleString("en-US");

function part(number) {
  if (!unpacked.has(number)) unpacked.set(number, inflate(document.getElementById(`part-${number}`).textContent));
  return unpacked.get(number);
}

function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// Controls that need this script stay hidden where it cannot run.
function reveal(root) {
  for (const element of root.querySelectorAll("[data-scripted]")) element.hidden = false;
  return root;
}

// Only for markup from the parts, which the templates have escaped.
function fragment(markup) {
  const template = document.createElement("template");
  template.innerHTML = markup;
  return reveal(template.content);
}

// The keyboard goes on from the first new item, also where the button has just gone.
function lengthen(list, items) {
  const next = items.querySelector("summary, a");
  list.append(items);
  next?.focus({ preventScroll: true });
}

function showLeft(more, left) {
  more.hidden = left <= 0;
  more.querySelector("span").textContent = `${grouped(left)} not shown`;
}

document.addEventListener("click", async ({ target }) => {
  const more = target.closest("[data-part] > button")?.parentElement;
  if (!more || target.disabled) return;
  target.disabled = true;
  const items = await part(Number(more.dataset.part++));
  target.disabled = false;
  showLeft(more, (more.dataset.left -= items.length));
  lengthen(more.parentElement.querySelector("[data-items]"), fragment(items.join("")));
});

reveal(document);
