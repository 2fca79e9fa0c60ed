// The copy button beside a command.

async function copy(code) {
  try {
    await navigator.clipboard.writeText(code.textContent);
    return true;
  } catch {
    // A CI server on plain HTTP has no clipboard API. If this fails too, the text is at least selected.
    getSelection().selectAllChildren(code);
    return document.execCommand("copy");
  }
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const announcer = document.getElementById("announcer");
  announcer.textContent = target.textContent = (await copy(target.previousElementSibling)) ? "Copied" : "Selected";
  setTimeout(() => {
    target.textContent = "Copy";
    announcer.textContent = "";
  }, 2000);
});
