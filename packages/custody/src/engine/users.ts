// Runs jobs as another user or group.
import { fchownSync, readFileSync } from "node:fs"
import { Effect } from "../effect.ts"
import { attempt } from "../model/attempt.ts"
import type { Engine, Spec } from "./Engine.ts"
import { hostPlatform } from "./platform.ts"
import { fieldOf, ownStatus } from "./procfs.ts"
import { cannotStart, changesUser, spawnError } from "./locate.ts"
import type { SpawnError } from "../model/errors.ts"

const capability = { gid: 0x40, uid: 0x80 }

const mayBecome = (kind: "uid" | "gid", id: number | undefined): boolean => {
  const own = kind === "uid" ? [process.getuid?.(), process.geteuid?.()] : [process.getgid?.(), process.getegid?.()]
  if (id === undefined || own.includes(id)) return true
  const held = fieldOf(ownStatus(), "CapEff")?.slice(-2)
  return held === undefined ? process.geteuid?.() === 0 : (Number.parseInt(held, 16) & capability[kind]) !== 0
}

const isId = (id: number | undefined): boolean => id === undefined || (id === (id | 0) && id >= 0)

/** The error for a `uid` or `gid` that the host cannot switch to, if there is one. */
export const userError = (spec: Spec): SpawnError | undefined => {
  if (!changesUser(spec)) return undefined
  if (!isId(spec.uid) || !isId(spec.gid))
    return cannotStart(spec, "BadUser", "EINVAL", "its uid or gid is out of range")
  return mayBecome("uid", spec.uid) && mayBecome("gid", spec.gid) ? undefined : spawnError(spec, "EPERM")
}

/** The group that owns nothing, called `nogroup` or `nobody`. */
const noGroup = 65534

/** The user's primary group. `id` also knows the accounts of a directory service, and those of macOS. */
const groupOf = async (uid: number): Promise<number> => {
  const accounts = attempt(() => readFileSync("/etc/passwd", "utf8")) ?? ""
  const listed = new RegExp(`^[^:\\n]*:[^:\\n]*:${uid}:(\\d+):`, "m").exec(accounts)?.[1]
  const found = listed ?? (await hostPlatform.run("id", ["-g", "--", `${uid}`]).catch(() => undefined))?.stdout
  return found !== undefined && /^\d+\n?$/.test(found) ? Number(found) : noGroup
}

/**
 * Wraps an engine so that a job with another user's `uid` and no `gid` gets that user's group. It would otherwise keep
 * the host's group, which for root opens much of the system to it.
 */
export const withOwnGroup = (engine: Engine): Engine => ({
  ...engine,
  start: (spec) => {
    const { uid, gid } = spec
    if (uid === undefined || gid !== undefined || uid === (process.getuid?.() ?? uid)) return engine.start(spec)
    return Effect.flatMap(
      Effect.promise(() => groupOf(uid)),
      (group) => engine.start({ ...spec, gid: group }),
    )
  },
})

/** Lets the job's user open a pipe by a name such as /dev/stderr. */
export const giveToUser = (fd: number, { uid }: Spec): void => {
  if (uid !== undefined) attempt(() => fchownSync(fd, uid, -1))
}
