// What two starts with one key must agree on: all that the caller has chosen and that can change what the job gives.
import { hash, randomUUID } from "node:crypto"
import { Predicate, Stream } from "../effect.ts"
import type { Spec } from "../engine/Engine.ts"
import { type CommandOptions, isInputFile, pathOf, reveal } from "../model/options.ts"
import { conditionsIn, type StartOptions } from "../model/waiting.ts"

const streamIds = new WeakMap<object, string>()

/** A Stream cannot be compared without running it, so it is the same only as itself. */
const inputOf = (stdin: CommandOptions["stdin"] = ""): string => {
  if (Predicate.isString(stdin) || Predicate.isUint8Array(stdin)) return hash("sha256", stdin)
  if (Stream.isStream(stdin) && !streamIds.has(stdin)) streamIds.set(stdin, randomUUID())
  return isInputFile(stdin) ? `file ${pathOf(stdin.file)}` : `stream ${streamIds.get(stdin)}`
}

/** `env` is the variables that were given, without those that are inherited. */
export const identityOf = (
  commands: ReadonlyArray<unknown>,
  { cwd, io, uid, gid }: Spec,
  { env = {}, stdin, encoding, ready = {} }: StartOptions,
  secrets: ReadonlyArray<string>,
): string => {
  const variables = Object.entries(env)
    .map(([name, value]) => (value === undefined ? name : `${name}=${reveal(value)}`))
    .sort()
  const outputs = io._tag === "Pty" ? "pty" : io.fds.slice(1)
  const conditions = conditionsIn(ready).map((name) => [name, [ready[name]].flat().map(String)])
  const chosen = [commands, cwd, variables, inputOf(stdin), outputs, uid, gid, encoding, secrets.toSorted(), conditions]
  return hash("sha256", JSON.stringify(chosen))
}
