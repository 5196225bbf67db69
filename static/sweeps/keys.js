// The shortcuts that `sweeps/parts/keys.html` lists.
(() => {
  const find = (selector) => document.querySelector(selector);
  const currentRow = () => document.activeElement.closest("li, tr, section");

  const step = (by) => {
    const rows = [...document.querySelectorAll("[data-row]")];
    const place = rows.indexOf(currentRow()?.querySelector("[data-row]"));
    rows[Math.min(Math.max(place + by, 0), rows.length - 1)]?.focus();
  };

  let pressedGAt = -Infinity;
  const shortcuts = {
    "/": () => find("#search").focus(),
    f: () => find("main .filters input:not([type=hidden])")?.focus(),
    j: () => step(1),
    k: () => step(-1),
    x: () => currentRow()?.querySelector("[name=picked]")?.click(),
    t: () => document.body.classList.toggle("exact"),
    g: (event) => (pressedGAt = event.timeStamp),
    "?": () => find("#keys").togglePopover(),
  };

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const link = event.timeStamp - pressedGAt < 1500 && find(`#nav [data-key="${CSS.escape(event.key)}"]`);
    const shortcut = link ? () => link.click() : shortcuts[event.key];
    pressedGAt = -Infinity;
    if (shortcut) {
      event.preventDefault();
      shortcut(event);
    }
  });
})();
