// Notifies the views of a change of state, once for each batch of synchronous changes.
const listeners = [];
let isScheduled = false;

export function addChangeListener(listener) {
  listeners.push(listener);
}

export function notifyChange() {
  if (isScheduled) return;
  isScheduled = true;
  queueMicrotask(() => {
    isScheduled = false;
    for (const listener of listeners) listener();
  });
}
