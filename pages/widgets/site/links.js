// A site's addresses. They mirror the app's, in course/links.py.

import { changedQuery } from "../../../engine/render/workbench/host.js";
import { entries } from "./data.js";
import { progressOf } from "./progress.js";

/** @import { Link, SiteEntry } from "../../../engine/render/payloads.js" */

/** @type {(entry: SiteEntry, more?: import("../../../engine/render/workbench/host.js").Changes) => string} */
export const hrefOf = ({ id }, more = {}) => `#${changedQuery(new URLSearchParams({ lesson: id }), more)}`;

/** @param {SiteEntry} entry */
export function entrance(entry, { prediction, solved, passed } = progressOf(entry.id)) {
  return hrefOf(entry, entry.asks && prediction == null && !solved && !passed ? { mode: ["predict"] } : {});
}

/** @type {(entry: SiteEntry) => Link} */
export function onwardFrom(entry) {
  const next = entries[entries.indexOf(entry) + 1];
  if (!next) return { label: "All lessons", href: "#" };
  return { label: next.challenge ? "Next challenge" : "Next lesson", href: entrance(next) };
}
