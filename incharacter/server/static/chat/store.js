// The records that all tabs share: an in-memory copy, written through to IndexedDB.
// A tab writes only the records that it changed, so it cannot overwrite another tab's.
import { notifyChange } from "./events.js";

const STORE_NAME = "records";
const records = new Map();
const unsavedVersions = new Map(); // record id -> the version of its last unsaved change
const channel = new BroadcastChannel("incharacter");
let version = 0;
let connection = null;
let storageError = null;

export const getRecord = (id) => records.get(id);
export const findRecords = (predicate) => [...records.values()].filter(predicate);
export const getStorageError = () => storageError;
export const hasUnsavedRecords = () => unsavedVersions.size > 0;

// crypto.randomUUID is undefined on an HTTP origin other than localhost.
export const createId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Add or replace `changed`. Resolve to whether they were saved; they stay in memory if not. */
export function putRecords(...changed) {
  for (const record of changed) records.set(record.id, record);
  return saveChanges(changed);
}

export function deleteRecords(deleted) {
  for (const { id } of deleted) records.delete(id);
  return saveChanges(deleted);
}

export async function loadRecords() {
  channel.onmessage = ({ data: ids }) => reloadRecords(ids).catch(setStorageError);
  try {
    const request = await runTransaction("readonly", (store) => store.getAll());
    for (const record of request.result) records.set(record.id, record);
  } catch (error) {
    setStorageError(error);
  }
}

async function reloadRecords(ids) {
  const requests = await runTransaction("readonly", (store) => ids.map((id) => store.get(id)));
  ids.forEach((id, index) => {
    if (unsavedVersions.has(id)) return;
    if (requests[index].result) records.set(id, requests[index].result);
    else records.delete(id);
  });
  notifyChange();
}

async function saveChanges(changed) {
  version += 1;
  for (const { id } of changed) unsavedVersions.set(id, version);
  notifyChange();
  // Deletions have their own transaction, so that they succeed when the storage is full.
  const changes = [...unsavedVersions];
  const results = await Promise.allSettled([
    writeChanges(changes.filter(([id]) => !records.has(id))),
    writeChanges(changes.filter(([id]) => records.has(id))),
  ]);
  const error = results.find(({ status }) => status === "rejected")?.reason ?? null;
  setStorageError(error);
  return !error;
}

async function writeChanges(changes) {
  if (!changes.length) return;
  const ids = changes.map(([id]) => id);
  await runTransaction("readwrite", (store) => {
    for (const id of ids) records.has(id) ? store.put(records.get(id)) : store.delete(id);
  });
  for (const [id, saved] of changes) if (unsavedVersions.get(id) === saved) unsavedVersions.delete(id);
  channel.postMessage(ids);
}

/** Resolve to the result of `createRequests(objectStore)` when its transaction has committed. */
async function runTransaction(mode, createRequests) {
  const transaction = (await (connection ??= openDatabase())).transaction(STORE_NAME, mode);
  const requests = createRequests(transaction.objectStore(STORE_NAME));
  transaction.commit(); // an explicit commit completes even if the page unloads
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(requests);
    transaction.onabort = () => reject(transaction.error ?? new Error("transaction aborted"));
  });
}

function openDatabase() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("incharacter", 1);
    request.onupgradeneeded = () => request.result.createObjectStore(STORE_NAME, { keyPath: "id" });
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

function setStorageError(error) {
  if (error !== storageError) notifyChange();
  storageError = error;
}
