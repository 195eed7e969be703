/*---
description = "Deploy a version to a CloudSim application's idle slot, and switch the traffic if it stays healthy."
apis = ["cloudsim"]

[parameters]
required = ["application", "version"]
additionalProperties = false

[parameters.properties]
application = { type = "string", description = "Its name or id." }
version = { type = "string" }
max_error_rate = { type = "number", minimum = 0, maximum = 1, default = 0.05 }
watch_seconds = { type = "number", minimum = 0, default = 0, description = "How long to watch after the switch." }
---*/

const get = (path, query) => cloudsim.request({ method: "GET", path, query });

async function findApplication() {
  for (let page = 1; ; page++) {
    const applications = await get("/applications", { page });
    if (!applications.length) throw new Error(`CloudSim has no application ${args.application}.`);
    const found = applications.find(({ id, name }) => id === args.application || name === args.application);
    if (found) return found;
  }
}

const base = `/applications/${(await findApplication()).id}`;
const switchTo = (slot) => cloudsim.request({ method: "PUT", path: `${base}/traffic`, body: { live_slot: slot } });
const { live_slot: previous } = await get(`${base}/traffic`);

let deployment = await cloudsim.request({ method: "POST", path: `${base}/deployments`, body: { version: args.version } });
while (deployment.status === "in_progress") {
  await sleep(250);
  deployment = await get(`/deployments/${deployment.id}`);
}
if (deployment.status !== "succeeded") return { deployed: false, live_slot: previous, reason: "The rollout failed." };

const errorRate = async () => (await get(`${base}/metrics`, { slot: deployment.slot })).error_rate;
const unhealthy = (rate) => ({ deployed: false, live_slot: previous, reason: `The error rate was ${rate}.` });

let rate = await errorRate();
if (rate > args.max_error_rate) return unhealthy(rate);
await switchTo(deployment.slot);

for (let left = args.watch_seconds; left > 0; left -= 5) {
  await sleep(Math.min(left, 5) * 1000);
  rate = await errorRate();
  if (rate > args.max_error_rate) {
    await switchTo(previous);
    return unhealthy(rate);
  }
}
return { deployed: true, live_slot: deployment.slot, version: args.version, error_rate: rate };
