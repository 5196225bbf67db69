// Live refresh yields to the person, and says when it has lost the server.
const showOffline = (offline) => (document.getElementById("offline").hidden = !offline);

document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden || !getSelection().isCollapsed) event.preventDefault();
});
document.addEventListener("htmx:afterRequest", (event) => showOffline(!event.detail.successful));
