import { get, post } from "../shared/api.js";
import { meters } from "../shared/charts.js";
import { openDialog } from "../shared/dialog.js";
import { every, h } from "../shared/dom.js";
import * as format from "../shared/format.js";
import { isEmpty, status } from "../shared/status.js";
import { advice, attempt, badge, card, heading, message, note, panel, table, time } from "../shared/widgets.js";

export function modelsPage(query, signal) {
  const load = async () => ({
    ...(await get("models")),
    empty: isEmpty(),
    failures: status.advice.filter((text) => text.includes("retrain failed")),
  });
  const retrain = attempt(async () => {
    await post("retrain");
    await page.reload();
  });

  function rollBack({ version, previous }) {
    openDialog({
      title: `Roll back version ${version}?`,
      body: h(
        "p",
        `${previous ? `Version ${previous} goes` : "The untrained defaults go"} live again, and every list is published anew.`,
      ),
      confirm: "Roll back",
      async submit() {
        await post("rollback");
        await page.reload();
      },
    });
  }

  function draw({ live, retraining, versions, empty, failures }) {
    const current = versions.find(({ version }) => version === live);
    const action = (selector, label, possible, work) =>
      h(
        selector,
        { "data-focus": selector, "aria-disabled": String(!possible), onclick: () => possible && work() },
        label,
      );
    return [
      heading(
        "Models",
        "A retrain goes live only if it is no worse than the live model on events that neither has seen.",
        action("button", "Roll back", Boolean(current), () => rollBack(current)),
        action("button.primary", retraining ? "Retraining…" : "Retrain", !retraining && !empty, retrain),
      ),
      failures.map(advice),
      h(
        "div.stack",
        current ? liveCards(current) : card(null, note(untrained(empty))),
        versions.length > 0 && card(["Versions", "Hit rates at 10, at the gate."], versionTable(versions, live)),
      ),
    ];
  }

  const page = panel(load, draw);
  every(1000, () => page.reload({ quietly: true }), signal);
  return page;
}

const untrained = (empty) =>
  empty
    ? message("There is nothing to train on yet. Send events, or `rillrec import` a file.")
    : "No retrain is live, so lists come from the default blend. A retrain fits it to your data and trains the factor models.";

function liveCards({ version, report: { hit_rate: rates, queries, weights, notes } }) {
  const contenders = [
    [`Version ${version}`, rates.candidate],
    ["Live then", rates.live, "gray"],
    ["popular", rates.popular, "gray"],
  ];
  const shares = Object.entries(weights).sort(([, a], [, b]) => b - a);
  return h(
    "div.pairs",
    card(
      [
        `Version ${version} at the gate`,
        `How often the next item was in the top 10, over ${format.counted(queries, "event")}.`,
      ],
      queries
        ? meters(contenders.map(([name, rate, kind]) => [name, rate, format.percent(rate), kind]))
        : note("There were no events to judge it by."),
      notes.length > 0 &&
        h(
          "footer",
          h(
            "div",
            notes.map((each) => h("small", message(each))),
          ),
        ),
    ),
    card(
      ["The blend", "What each signal weighs in the default model."],
      meters(shares.map(([name, share]) => [name, share, format.percent(share, 0)])),
    ),
  );
}

function versionTable(versions, live) {
  const rate =
    (name) =>
    ({ report }) =>
      report.queries ? format.percent(report.hit_rate[name]) : format.NONE;
  const lift = ({ report: { hit_rate: rates } }) =>
    rates.popular ? `${(rates.candidate / rates.popular).toFixed(2)}×` : format.NONE;
  const state = ({ version, promoted }) =>
    version === live ? badge("live", "accent") : !promoted && badge("held back", "warning");
  const columns = {
    Version: (each) => h("span.unbroken", each.version, state(each)),
    "~Trained": (each) => time(each.time),
    "~Verdict": ({ report }) => h("span.quiet", report.verdict),
    "#Its own": rate("candidate"),
    "#~Live then": rate("live"),
    "#popular": rate("popular"),
    "#Lift": lift,
  };
  return table(columns, versions);
}
