// Optional conveniences. Every page works without this script.
(() => {
  // A menu closes on Escape, or a click elsewhere.
  const closeMenus = (except) =>
    document.querySelectorAll("details.menu[open]").forEach((menu) => (menu.open = menu.contains(except)));
  document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));

  document.addEventListener("click", ({ target }) => {
    closeMenus(target);
    if (target.dataset.copies) {
      const text = document.getElementById(target.dataset.copies).textContent;
      navigator.clipboard.writeText(text).then(() => (target.textContent = "Copied"));
    }
    // A phone has no hover, so a tap on a time shows exact times.
    if (target.matches("time") && !target.closest("a")) document.body.classList.toggle("exact");
  });

  // There is no clipboard over plain HTTP.
  document.querySelectorAll("[data-copies]").forEach((button) => (button.hidden = !navigator.clipboard));

  // Ignore the second submit of a double click.
  let submitted = { by: null, at: 0 };
  document.addEventListener("submit", (event) => {
    const by = event.submitter ?? event.target;
    if (by === submitted.by && event.timeStamp - submitted.at < 3000) event.preventDefault();
    else submitted = { by, at: event.timeStamp };
  });

  // Refuse a file that is too large before it is sent.
  document.addEventListener("change", ({ target }) => {
    if (!target.dataset.largest) return;
    target.setCustomValidity(target.files[0]?.size > target.dataset.largest ? target.dataset.tooLarge : "");
    if (target.files.length) target.reportValidity();
  });

  // Submitting one form reloads the page, so save and restore the notes typed in other forms.
  const TYPED = `typed ${location.pathname}`;
  document.addEventListener("submit", ({ target }) => {
    const notes = [...document.querySelectorAll("[name=note][id]")];
    const others = notes.filter((each) => each.form !== target && each.value !== each.defaultValue);
    sessionStorage.setItem(TYPED, JSON.stringify(others.map((each) => [each.id, each.value])));
  });
  for (const [id, value] of JSON.parse(sessionStorage.getItem(TYPED)) ?? []) {
    const field = document.getElementById(id);
    if (field) field.value = value;
    field?.closest("details")?.setAttribute("open", "");
  }
  sessionStorage.removeItem(TYPED);

  // Bulk buttons say whether they are for the selection, or for all that match.
  const showScope = () => {
    const [scope, picked] = [document.getElementById("scope"), document.querySelectorAll("[name=picked]:checked")];
    if (scope) scope.textContent = picked.length ? `The ${picked.length} selected:` : scope.dataset.all;
  };
  document.addEventListener("change", showScope);
  addEventListener("pageshow", showScope);

  // On a phone the menu is one scrolling row, so scroll the current page's link into view.
  const [nav, here] = [document.getElementById("nav"), document.querySelector("#nav [aria-current]")];
  if (here) nav.scrollLeft = here.offsetLeft - nav.clientWidth / 3;
})();
