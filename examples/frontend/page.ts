// The page. It shows a public scenario's list, and sends each click back so that the scenario counts it.
import createClient from "openapi-fetch";
import type { Visit } from "./backend.js";
import type { paths } from "./rankwise.js";

const say = (text: unknown) => (document.querySelector("p")!.textContent = String(text));

async function showList({ baseUrl, dataset, user, token }: Visit) {
  const rankwise = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
  const { data: list, error } = await rankwise.GET("/v1/datasets/{dataset}/users/{user}/recommendations", {
    params: { path: { dataset, user }, query: { scenario: "home" } },
  });
  if (error) return say(error.detail);

  for (const { item, title } of list.items) {
    const button = document.querySelector("main")!.appendChild(document.createElement("button"));
    button.textContent = title ?? item;
    button.onclick = async () => {
      const { error } = await rankwise.POST("/v1/datasets/{dataset}/events", {
        params: { path: { dataset } },
        body: { item, type: "click", recommendation_id: list.recommendation_id },
        keepalive: true, // It is sent even if the click leaves the page.
      });
      say(error ? error.detail : `Sent a click on ${title ?? item}.`);
    };
  }
  say("Choose a product.");
}

const visit = await fetch("/visit");
if (visit.ok) await showList(await visit.json()).catch(say);
else say(await visit.text());
