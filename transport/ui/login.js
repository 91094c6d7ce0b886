// The token. Whenever one goes the page is loaded anew, so that nothing that it has read is left for the next.
import { token } from "./api.js";
import { byId } from "./dom.js";

const refusalKey = "nsd-refusal"; // outlives that load

let justTyped = false; // and not yet accepted

export const needsToken = () => !byId("login").hidden;

export function tokenAccepted() {
  justTyped = false;
  byId("main").hidden = needsToken();
}

// refusesToken reports whether a failure calls for another token. One that has worked may only be newer than this server's copy.
export const refusesToken = (error) => error?.code === "unauthorized" || (error?.code === "unknown_token" && justTyped);

export function askForToken({ code, message }) {
  if (needsToken()) return;
  if (token.get() && !justTyped) return startOver("The server no longer accepts this tab's token: it was replaced or revoked.");
  const why = code === "unknown_token" ? `This server does not know that token: ${message}.` : `The server refused that token: ${message}.`;
  byId("refusal").textContent = justTyped ? why : sessionStorage.getItem(refusalKey);
  sessionStorage.removeItem(refusalKey);
  token.forget();
  showForm(true);
  byId("token").focus();
}

function startOver(refusal) {
  token.forget();
  showForm(true); // which stops the polls
  sessionStorage.setItem(refusalKey, refusal);
  location.replace(location.pathname);
}

function showForm(shown) {
  byId("login").hidden = !shown;
  byId("session").hidden = shown;
  byId("forget").hidden = !token.get();
  byId("main").hidden = true;
}

export function startLogin(onToken) {
  showForm(false);
  byId("login").addEventListener("submit", (event) => {
    event.preventDefault();
    token.set(byId("token").value.trim());
    justTyped = true;
    byId("login").reset();
    showForm(false);
    onToken();
  });
  byId("forget").addEventListener("click", () => startOver(""));
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload()); // Back may bring a page of an earlier token
}
