/** Runs `kubefn bundle`, which makes the template from the same source as `kubefn deploy`. */

import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { Asset } from "aws-cdk-lib/aws-s3-assets";
import type { Construct } from "constructs";

import type { KubefnModule } from "./module";

export interface BundleOptions {
  readonly cli: string;
  readonly module: KubefnModule | undefined;
  readonly tools: boolean;
  readonly interpreter: boolean;
}

/** What the nested stack is made from. */
export interface Bundle<File> {
  readonly template: File;
  readonly code: File;
  readonly module?: File;
  readonly tools?: File;
}

/** Makes the bundle, and stages its files as assets. */
export function bundle(scope: Construct, options: BundleOptions): Bundle<Asset> {
  const scratch = mkdtempSync(join(tmpdir(), "kubefn-"));
  try {
    const paths = runCli(options, scratch);
    const stage = (id: string, path: string): Asset => new Asset(scope, id, { path });
    return {
      template: stage("Template", paths.template),
      code: stage("Code", paths.code),
      module: paths.module === undefined ? undefined : stage("Module", paths.module),
      tools: paths.tools === undefined || !options.tools ? undefined : stage("Tools", paths.tools),
    };
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

function runCli(options: BundleOptions, scratch: string): Bundle<string> {
  const flags = ["bundle", join(scratch, "bundle")];
  if (options.module !== undefined) {
    flags.push("--module", options.module.materialize(join(scratch, "module")));
  }
  if (options.tools) {
    flags.push("--tools");
  }
  if (options.interpreter) {
    flags.push("--interpreter");
  }
  const run = spawnSync(options.cli, flags, { encoding: "utf8" });
  if (run.error !== undefined) {
    throw new Error(`${options.cli} could not be started. Put kubefn on PATH, or give \`cli\`.`, { cause: run.error });
  }
  if (run.status !== 0) {
    throw new Error(`kubefn bundle failed:\n${run.stderr}`);
  }
  process.stderr.write(run.stderr);
  return JSON.parse(run.stdout) as Bundle<string>;
}
