// Live refresh yields to the person, and says when it has lost the server or the sign-in.
(() => {
  const show = (id, isShown) => (document.getElementById(id).hidden = !isShown);
  let updatedAt = new Date();
  let unfolded = new Map();

  const isChanged = (field) => {
    if (field.type === "checkbox") return field.checked !== field.defaultChecked;
    if (field.tagName !== "SELECT") return field.value !== field.defaultValue;
    return field.selectedIndex !== Math.max([...field.options].findIndex((each) => each.defaultSelected), 0);
  };

  const isInUse = (part) => {
    const focused = document.activeElement;
    // htmx gives the focus back to an element that has an id, and to no other.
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
    // Decided only now, since they may have begun while the request was under way.
    const inUse = isInUse(detail.target);
    show("held", inUse);
    if (inUse) detail.swapOverride = "none"; // The menu's counts and the alarm still change.
    else if (detail.shouldSwap) updatedAt = new Date();
    unfolded = new Map([...detail.target.querySelectorAll("details[id]")].map((each) => [each.id, each.open]));
  });

  document.addEventListener("htmx:afterSwap", () => {
    unfolded.forEach((isOpen, id) => document.getElementById(id)?.toggleAttribute("open", isOpen));
  });

  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    const isSignedOut = [401, 403].includes(detail.xhr.status);
    // Signing in again ends the token of every form, including those that are never redrawn.
    const token = detail.successful && detail.xhr.responseText.match(/name="csrfmiddlewaretoken" value="(\w+)"/);
    if (token) document.getElementsByName("csrfmiddlewaretoken").forEach((each) => (each.value = token[1]));
    show("signed-out", isSignedOut);
    show("offline", !detail.successful && !isSignedOut && detail.xhr.status !== 404);
    document.querySelectorAll(".updated").forEach((each) => (each.textContent = `${updatedAt.toISOString().slice(11, 19)} UTC`));
  });
})();
