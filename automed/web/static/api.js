// Calls to the server. A failure becomes an Error whose message is fit to show.
import { $ } from "./dom.js";

let asking = null;

function askForToken() {
  asking ??= new Promise((resolve) => {
    $("token-dialog").oncancel = (event) => event.preventDefault();
    $("token-form").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.token = $("token")
        .value.replace(/[^ -~]/g, "")
        .trim();
      $("token").value = "";
      $("token-dialog").close();
      asking = null;
      resolve();
    };
    $("token").placeholder = sessionStorage.token ? "That was not the token" : "";
    $("token-dialog").showModal();
  });
  return asking;
}

/** `body` is a file, or anything that JSON can hold. */
export async function send(method, path, body) {
  const isFile = body instanceof Blob;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const request = { method, headers, body: isFile ? body : JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, request).catch(() => {
    throw new Error(
      "The server does not answer. Check that automed serve is running, and try again.",
    );
  });
  if (response.status === 401) return askForToken().then(() => send(method, path, body));
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Error(
    answer.detail ?? `The server failed (${response.status}). Its terminal says why.`,
  );
}

export const call = async (method, path, body) => (await send(method, path, body)).json();

/** A browser may report the server's refusal of a large upload as a lost connection. */
export function checkSize(file, mostBytes) {
  if (file.size <= mostBytes) return;
  const [size, limit] = [file.size, mostBytes].map((bytes) => (bytes / 1e6).toFixed(1));
  throw new Error(
    `This file has ${size} MB, over the limit of ${limit} MB. ` +
      "Use a smaller one, or start automed serve with a higher --max-upload.",
  );
}
