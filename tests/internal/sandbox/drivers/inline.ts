// Runs the index.ts of the current directory through the Automation API.
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";

import { LocalWorkspace } from "@pulumi/pulumi/automation";

async function program(): Promise<Record<string, unknown>> {
  return { ...(await import(resolve("index.ts"))) };
}

async function main(operation: string, projectName: string, stackName: string, eventLog: string): Promise<void> {
  const stack = await LocalWorkspace.selectStack({ projectName, stackName, program }, { workDir: "." });
  const options = { onOutput: (text: string): void => void process.stdout.write(text), showSecrets: false };
  const resourceChanges =
    operation === "preview"
      ? (await stack.preview(options)).changeSummary
      : (await stack.up(options)).summary.resourceChanges;
  writeFileSync(eventLog, JSON.stringify({ summaryEvent: { resourceChanges } }));
}

const [operation, projectName, stackName, eventLog] = process.argv.slice(2);
main(operation, projectName, stackName, eventLog).catch((error: unknown): void => {
  console.error(error);
  process.exit(1);
});
