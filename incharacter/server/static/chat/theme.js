// The colour theme, which localStorage keeps.
import { getElement } from "./dom.js";

const select = getElement("theme");

export function initTheme() {
  try {
    select.value = localStorage.getItem("theme") ?? "";
  } catch {
    // With storage disabled, the system theme applies.
  }
  document.documentElement.dataset.theme = select.value;
  select.onchange = () => {
    document.documentElement.dataset.theme = select.value;
    try {
      localStorage.setItem("theme", select.value);
    } catch {
      // With storage full or disabled, the theme applies until a reload.
    }
  };
}
