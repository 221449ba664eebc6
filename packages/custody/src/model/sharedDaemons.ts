// The daemons that a user's tools start unasked, for each other's use.
import { basename } from "node:path"
import type { LeftoverAction, LeftoverPolicy, LeftoverProcess } from "./options.ts"

const sshMaster = /^ssh: .* \[mux\]/

/** Matched against a program's name followed by its arguments. */
const unasked = [
  /^git (?:-[cC] \S+ )*(?:maintenance run|gc|fsmonitor--daemon|credential-cache--daemon)\b/,
  sshMaster,
  /^(?:gpg-agent|dirmngr|keyboxd)(?: |$)/,
  /^java .*\b(?:org\.gradle\.launcher\.daemon\.bootstrap\.GradleDaemon|KotlinCompileDaemon)\b/,
  /^(?:bazel\(.*\)|sccache$|watchman .*--foreground|adb .*fork-server server)/,
  /^node .*\/nx\/.*\/daemon\/server\/start\.js/,
]

/** A command has to ask for these, and they are shared all the same. */
const asked = /^(?:ssh-agent|tmux:?)(?: |$)/

const lineOf = ({ argv: [program = "", ...args] }: LeftoverProcess): string =>
  // A program that rewrites its title may put a path after its name.
  [program.startsWith("ssh: ") ? program : basename(program), ...args].join(" ")

/** The connection of a control master can run through an `ssh -W`, which stays the child of the first client. */
export const isJumpOfMaster = (process: LeftoverProcess, all: ReadonlyArray<LeftoverProcess>): boolean =>
  /^ssh .*-W /.test(lineOf(process)) && all.some((other) => sshMaster.test(lineOf(other)))

export const hasSharedName = (process: LeftoverProcess): boolean => unasked.some((name) => name.test(lineOf(process)))

/** The process, its parent, and so on, for as far as those are among `all`. */
export const ancestry = <A extends LeftoverProcess>(process: A, all: ReadonlyMap<number, A>): ReadonlyArray<A> => {
  const line = new Set([process])
  for (const { ppid } of line) line.add(all.get(ppid) ?? process)
  return [...line]
}

/**
 * A `leftovers` function that releases the shared daemons which the default does, and also `ssh-agent` and tmux, with
 * their descendants. Other processes get `otherwise`.
 *
 * @example
 * ```ts
 * shell.run("tmux new -d", { leftovers: releaseSharedDaemons() })
 * ```
 */
export const releaseSharedDaemons =
  (otherwise: Exclude<LeftoverAction, "release"> = "stop"): LeftoverPolicy =>
  (process, all) =>
    ancestry(process, new Map(all.map((one) => [one.pid, one]))).some(
      (one) => hasSharedName(one) || asked.test(lineOf(one)) || isJumpOfMaster(one, all),
    )
      ? "release"
      : otherwise
