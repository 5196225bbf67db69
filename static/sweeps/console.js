// Live refresh yields to the person, and says when it has lost the server.
const showOffline = (offline) => (document.getElementById("offline").hidden = !offline);

document.addEventListener("htmx:beforeRequest", (event) => {
  const typing = document.activeElement?.closest("details.action[open]");
  const choosing = event.target.querySelector("details.menu[open]");
  const drafted = [...event.target.querySelectorAll("textarea")].some((note) => note.value);
  if (document.hidden || typing || choosing || drafted || !getSelection().isCollapsed) event.preventDefault();
});
document.addEventListener("htmx:afterRequest", (event) => showOffline(!event.detail.successful));

// A menu closes on Escape, or a click elsewhere.
const closeMenus = (except) =>
  document.querySelectorAll("details.menu[open]").forEach((menu) => (menu.open = menu.contains(except)));
document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));

// A secret is there to be copied whole.
document.addEventListener("click", (event) => event.target.matches("input.secret") && event.target.select());

// A double click is one click.
let submitted = { form: null, at: 0 };
document.addEventListener("submit", (event) => {
  if (event.target === submitted.form && event.timeStamp - submitted.at < 3000) event.preventDefault();
  else submitted = { form: event.target, at: event.timeStamp };
});
