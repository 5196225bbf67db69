// Live refresh yields to the person, and says when it has lost the server.
const showOffline = (offline) => (document.getElementById("offline").hidden = !offline);

document.addEventListener("htmx:beforeRequest", (event) => {
  const typing = document.activeElement?.closest("details.action[open]");
  const drafted = [...event.target.querySelectorAll("textarea")].some((note) => note.value);
  if (document.hidden || typing || drafted || !getSelection().isCollapsed) event.preventDefault();
});
document.addEventListener("htmx:afterRequest", (event) => showOffline(!event.detail.successful));

// A double click is one click.
let submitted = { form: null, at: 0 };
document.addEventListener("submit", (event) => {
  if (event.target === submitted.form && event.timeStamp - submitted.at < 3000) event.preventDefault();
  else submitted = { form: event.target, at: event.timeStamp };
});
