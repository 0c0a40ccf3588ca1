// Calls to the server. A failure becomes an Error whose message is fit to show.
import { element } from "./dom.js";

let asking = null;
let study = null;
let isReloading = false;

/** From now on, the page loads again if the server is restarted with another study. */
export const follow = (id) => (study = id);

function askForToken() {
  asking ??= new Promise((resolve) => {
    const input = element("input", { id: "token", type: "password", required: true });
    input.placeholder = sessionStorage.token ? "That was not the token" : "";
    const form = element(
      "form",
      { className: "stack", autocomplete: "off" },
      element("label", { className: "field" }, "This server's token", input),
      element("button", { className: "primary" }, "Open"),
    );
    const dialog = document.body.appendChild(element("dialog", {}, form));
    // Nothing works without the token, and a browser lets Escape close any dialog.
    dialog.onclose = () => dialog.isConnected && dialog.showModal();
    dialog.closedBy = "none";
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.token = input.value.replace(/[^ -~]/g, "").trim();
      dialog.remove();
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

/** `body` is a file, or anything that JSON can hold. */
export async function send(method, path, body) {
  const isFile = body instanceof Blob;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  if (study) headers.Study = study;
  const request = { method, headers, body: isFile ? body : JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, request).catch(() => {
    throw new Error(
      "The server does not answer. Check that automed serve is running, and try again.",
    );
  });
  if (response.status === 401) return askForToken().then(() => send(method, path, body));
  if (response.ok) return response;
  if (response.status === 412 && !isReloading) {
    isReloading = true; // Only once, as the reader may choose to stay with an unsaved case.
    location.reload();
  }
  const answer = await response.json().catch(() => ({}));
  const message = answer.detail ?? `The server failed (${response.status}). Its terminal says why.`;
  throw Object.assign(new Error(message), { isRefusal: response.status < 500 });
}

export const call = async (method, path, body) => (await send(method, path, body)).json();

export const header = (response, name) => JSON.parse(response.headers.get(name));

/** A browser may report the server's refusal of a large upload as a lost connection. */
export function checkSize(file, mostBytes) {
  if (file.size <= mostBytes) return;
  const [size, limit] = [file.size, mostBytes].map((bytes) => (bytes / 1e6).toFixed(1));
  throw new Error(
    `This file has ${size} MB, over the limit of ${limit} MB. ` +
      "Use a smaller one, or start automed serve with a higher --max-upload.",
  );
}

export const base64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
