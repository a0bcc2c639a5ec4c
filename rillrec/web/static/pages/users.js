import { get } from "../shared/api.js";
import { debounced, h } from "../shared/dom.js";
import * as format from "../shared/format.js";
import { address, userLink } from "../shared/links.js";
import { status } from "../shared/status.js";
import { card, heading, note, panel, table } from "../shared/widgets.js";

const COLUMNS = {
  User: ({ user }) => userLink(user),
  "#Items": ({ items }) => format.number(items),
  "#List": ({ user }) => h("a.accent", { href: address("try", { user }) }, "Try as this user"),
};

export function usersPage() {
  const id = h("input", {
    type: "search",
    maxlength: 256,
    placeholder: "A user's id, or part of a busy user's",
    "aria-label": "Find a user",
    oninput: debounced(() => results.reload()),
  });
  const results = panel(
    () => get("users", { q: id.value, n: 20 }),
    ({ users }) => (users.length ? table(COLUMNS, users) : note("No user matches. A whole id finds anyone.")),
  );
  return [
    heading("Users", `${format.counted(status.users, "user")}. Those with the most items come first.`),
    card(null, h("div.toolbar", id), results),
  ];
}
