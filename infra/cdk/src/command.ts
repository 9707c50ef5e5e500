/** The parts of kubefn's Command that a stack can use. */

/** Bounds on what a command may write. */
export interface Guard {
  readonly readOnly?: boolean;
  readonly maxChanges?: number;
  readonly maxDeletes?: number;
  /** Globs of the namespaces in which it may write. */
  readonly namespaces?: string[];
}

/** A script's text, or its path in the module. */
export type Script = string | { readonly file: string };

/** A kubectl, rhai or bash command. */
export type Command = CommandOptions &
  ({ readonly kubectl: string | string[] } | { readonly rhai: Script } | { readonly shell: Script });

export interface CommandOptions {
  /** The default namespace. */
  readonly namespace?: string;
  readonly stdin?: string;
  /** Files for the working directory, by relative path. */
  readonly files?: Record<string, string>;
  /** Variables, whose values may be references to secrets. */
  readonly env?: Record<string, string>;
  /** Such as `90s` or `5m`. The default is 3 minutes. */
  readonly timeout?: string;
  readonly guard?: Guard;
  /** Undo its changes if it fails. */
  readonly onFailure?: "rollback";
}

/** Where manifests or a chart are. A `path` alone is in the module, and a `url` must be on one of its `hosts`. */
export type Source =
  | { readonly repo: string; readonly name: string; readonly version?: string }
  | { readonly oci: string; readonly version?: string }
  | { readonly s3: string; readonly path?: string }
  | { readonly url: string; readonly path?: string }
  | { readonly path: string };

/** A directory on this machine, which is uploaded as an asset. */
export interface LocalDirectory {
  readonly directory: string;
}

/** A chart's values. A string in them may be a reference to a secret. */
export type Values = Record<string, unknown>;
