// Live refresh yields to the person, and says when it has lost the server.
const showOffline = (offline) => (document.getElementById("offline").hidden = !offline);

document.addEventListener("htmx:beforeRequest", (event) => {
  const typing = document.activeElement?.closest("details.action[open]");
  if (document.hidden || typing || !getSelection().isCollapsed) event.preventDefault();
});
document.addEventListener("htmx:afterRequest", (event) => showOffline(!event.detail.successful));
