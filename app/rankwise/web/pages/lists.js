// Any list, tried with the options of one request. The address holds them.

import { may } from "../access.js";
import { fill, html } from "../dom.js";
import { actionButton } from "../parts/actions.js";
import { card } from "../parts/blocks.js";
import { live } from "../parts/live.js";
import { currentRoute, rememberedList, rememberList } from "../route.js";
import { OPTIONS } from "./list-options.js";
import { listPreview } from "./list-preview.js";
import { chooseExamples, subjectForm } from "./list-subject.js";
import { blameForms, optionsForm } from "./options-form.js";
import { startDraft } from "./scenario-draft.js";

const USUAL = ["limit", "filter", "boost", "kind", "days"];

export const listsTab = (dataset, route, left) =>
  live(async () => {
    await chooseExamples(dataset, left);
    return bench(dataset);
  });

function bench(dataset) {
  const typed = Object.fromEntries(rememberedList("options"));
  const formPlace = html("div", {
    oninput() {
      rememberList("options", Object.entries(typed));
      preview.reloadSoon();
    },
  });
  const subject = subjectForm(dataset, () => {
    drawForm();
    preview.reload();
  });
  let form, formList;

  function drawForm() {
    const list = subject.list();
    if (list === formList) return;
    const offered = Object.keys(OPTIONS).filter((name) => !OPTIONS[name].only || list.takes.includes(name));
    form = optionsForm({ typed, offered, usual: USUAL });
    formList = list;
    fill(formPlace, form.element);
  }
  drawForm();

  const preview = listPreview(dataset, subject.read, () => ({
    options: form.read(),
    blame: blameForms([[form, `body.row.${formList.row}`], [form, "body.row"]]),
  }));
  preview.pointAtFaultsIn(formPlace);

  function makeScenario() {
    startDraft(dataset, form.read());
    const { list, user, item, cart } = currentRoute();
    location.hash = dataset.href({ tab: "scenarios", view: "new", list, user, item, cart });
  }

  return html("div.columns.bench",
    card("Try a list", "Nothing tried here is stored or counted.", subject.element, formPlace),
    html("div.stack",
      card("The list", null, preview),
      may("admin") && card("Keep these options", "A scenario saves them under a name, counts its clicks, and can test one set against another.",
        html("div", actionButton("Make a scenario of them", makeScenario)))));
}
