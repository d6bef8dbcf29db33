// The server's personas and limits, which it embeds in the page.
export const config = JSON.parse(document.getElementById("config").textContent);
