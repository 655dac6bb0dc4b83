// Deploys the program to a simulated cluster through the real engine and provider.
import { strict as assert } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test, TestContext } from "node:test";
import { pathToFileURL } from "node:url";

import { LocalWorkspace, Stack } from "@pulumi/pulumi/automation";

import { program } from "./program";

// The variables that the simulator prints.
type Cluster = Record<string, string>;

async function startCluster(t: TestContext, ...flags: string[]): Promise<Cluster> {
  const simulator = spawn("pvesim", ["--json", "--no-ssh", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => simulator.kill());
  const [line] = await once(createInterface(simulator.stdout), "line");
  return JSON.parse(line);
}

async function control(cluster: Cluster, path: string, body: object): Promise<void> {
  const response = await fetch(cluster.PVESIM_CONTROL + path, { method: "POST", body: JSON.stringify(body) });
  assert.ok(response.ok, await response.text());
}

function createStack(t: TestContext, cluster: Cluster): Promise<Stack> {
  const state = mkdtempSync(join(tmpdir(), "state-"));
  t.after(() => rmSync(state, { recursive: true }));
  const envVars = { ...cluster, PULUMI_BACKEND_URL: pathToFileURL(state).href, PULUMI_CONFIG_PASSPHRASE: "test" };
  return LocalWorkspace.createStack({ projectName: "web", stackName: "test", program }, { envVars });
}

test("a clone that takes an hour is waited for", async (t) => {
  const cluster = await startCluster(t, "--task-duration", "qmclone=1h");
  const stack = await createStack(t, cluster);

  const clock = setInterval(() => control(cluster, "/time", { seconds: 600 }), 100);
  const result = await stack.up().finally(() => clearInterval(clock));

  assert.deepEqual(result.outputs.nodes.value, ["pve1", "pve2"]);
});
