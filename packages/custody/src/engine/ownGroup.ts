// A job that names only a user would keep the host's group, which for root opens much of the system to it.
import { readFileSync } from "node:fs"
import { Effect } from "effect"
import { attempt } from "../model/attempt.ts"
import type { Engine } from "./Engine.ts"
import { hostPlatform } from "./platform.ts"

/** The group that owns nothing, called `nogroup` or `nobody`. */
const noGroup = 65534

/** The user's primary group. `id` also knows the accounts of a directory service, and those of macOS. */
const groupOf = async (uid: number): Promise<number> => {
  const accounts = attempt(() => readFileSync("/etc/passwd", "utf8")) ?? ""
  const listed = new RegExp(`^[^:\\n]*:[^:\\n]*:${uid}:(\\d+):`, "m").exec(accounts)?.[1]
  const found = listed ?? (await hostPlatform.run("id", ["-g", "--", `${uid}`]).catch(() => undefined))?.stdout
  return found !== undefined && /^\d+\n?$/.test(found) ? Number(found) : noGroup
}

/** The same engine, on which a job with another user's `uid` and no `gid` gets that user's group. */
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
