// Live refresh skips a part of the page that is in use, and reports a lost server or sign-in.
(() => {
  const show = (id, isShown) => (document.getElementById(id).hidden = !isShown);
  let updatedAt = new Date();
  let openStates = new Map();

  const isChanged = (field) => {
    if (field.type === "checkbox") return field.checked !== field.defaultChecked;
    if (field.tagName !== "SELECT") return field.value !== field.defaultValue;
    return field.selectedIndex !== Math.max([...field.options].findIndex((each) => each.defaultSelected), 0);
  };

  const isInUse = (part) => {
    const focused = document.activeElement;
    // htmx restores focus only to an element that has an id.
    const wouldLoseFocus = focused.matches("input:not([type=checkbox]), textarea, select, :focus-visible:not([id])");
    const selection = getSelection();
    return (
      (part.contains(focused) && wouldLoseFocus) ||
      (!selection.isCollapsed && selection.containsNode(part, true)) ||
      part.querySelector("details.menu[open], details[data-refused][open], :active") !== null ||
      [...part.querySelectorAll("input, textarea, select")].some(isChanged)
    );
  };

  document.addEventListener("htmx:beforeRequest", (event) => document.hidden && event.preventDefault());

  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    // Decide only now, since the person may have started typing during the request.
    const inUse = isInUse(detail.target);
    show("held", inUse);
    if (inUse) detail.swapOverride = "none"; // The menu's counts and the alarm still change.
    else if (detail.shouldSwap) updatedAt = new Date();
    openStates = new Map([...detail.target.querySelectorAll("details[id]")].map((each) => [each.id, each.open]));
  });

  document.addEventListener("htmx:afterSwap", () => {
    openStates.forEach((isOpen, id) => document.getElementById(id)?.toggleAttribute("open", isOpen));
  });

  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    const isSignedOut = [401, 403].includes(detail.xhr.status);
    // Signing in again changes the CSRF token, so copy it into the forms that are never redrawn.
    const token = detail.successful && detail.xhr.responseText.match(/name="csrfmiddlewaretoken" value="(\w+)"/);
    if (token) document.getElementsByName("csrfmiddlewaretoken").forEach((each) => (each.value = token[1]));
    show("signed-out", isSignedOut);
    show("offline", !detail.successful && !isSignedOut && detail.xhr.status !== 404);
    document.querySelectorAll(".updated").forEach((each) => (each.textContent = `${updatedAt.toISOString().slice(11, 19)} UTC`));
  });
})();
