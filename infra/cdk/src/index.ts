export * from "./command";
export * from "./kubefn";
export * from "./module";
export type { NetworkProps } from "./network";
export type { Migration } from "./provider";
export * from "./release";
export * from "./run";
export * from "./sync";
