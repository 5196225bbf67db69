// Connect the passkey button to allauth's script, which talks to the browser and submits the form.
(() => {
  const data = JSON.parse(document.getElementById("passkey-options").textContent);
  const { addForm, authenticateForm } = allauth.webauthn.forms;
  const connect = data.creation_options ? addForm : authenticateForm;
  connect({ data, ids: { add: "passkey", authenticate: "passkey", credential: "credential" } });

  document.getElementById("passkey").form.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("allauth.error", (event) => {
    event.preventDefault();
    document.getElementById("no-passkey").hidden = false;
  });
})();
