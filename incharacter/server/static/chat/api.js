// The client of the server's HTTP API.
import { config } from "./config.js";
import { getElement } from "./dom.js";

export const fetchReply = (persona, history, signal) =>
  postJson("/api/reply", { persona, history }, signal);

export const fetchFacts = (persona, signal) => postJson("/api/persona/facts", { persona }, signal);

export async function uploadPersonaFile(file) {
  if (file.size > config.maxRequestBytes) {
    const limit = config.maxRequestBytes.toLocaleString("en");
    throw new Error(`${file.name} is over the upload limit of ${limit} bytes.`);
  }
  const content = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} is not a readable file.`);
  });
  const query = new URLSearchParams({ filename: file.name });
  return postBody(`/api/persona/file?${query}`, content, "application/octet-stream");
}

const postJson = (path, value, signal) =>
  postBody(path, JSON.stringify(value), "application/json", signal);

async function postBody(path, body, contentType, signal) {
  const headers = { "Content-Type": contentType };
  const key = getElement("key")?.value.trim();
  if (key && /[^ -\xff]/.test(key)) throw new Error("The API key has an invalid character.");
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(path, { method: "POST", headers, body, signal }).catch(() => {
    throw new Error("The server did not answer. Is it still running?");
  });
  if (response.status === 401) throw new Error("Enter this server's API key above the message box.");
  const result = await response.json().catch(() => null);
  if (response.ok && result) return result;
  throw new Error(result?.error?.message ?? `The server's response is invalid (HTTP ${response.status}).`);
}
