// The marker is an environment variable that identifies the job of an orphan. It lists a token for each enclosing job.
import { randomUUID } from "node:crypto"

const markerName = "EFFECT_CUSTODY_JOBS"

/** A token for a new job. */
export const makeToken = (): string => randomUUID().replaceAll("-", "").slice(-16)

/** The tokens of the jobs that enclose this host, as an environment. */
export const inheritedMarker = (): Record<string, string> => {
  const tokens = process.env[markerName]
  return tokens ? { [markerName]: tokens } : {}
}

/** Adds a job's token. The host's own tokens stay even if `env` has dropped them, so that custody nests. */
export const marked = (env: Readonly<Record<string, string>>, token: string): Record<string, string> => {
  const outer = process.env[markerName]
  return { ...env, [markerName]: outer ? `${outer}:${token}` : token }
}

const assignment = new RegExp(`(?:^|[\\0 ])${markerName}=([\\w:]*)`, "g")

/** The tokens in a listing of an environment, whose entries are separated by NULs or spaces. */
export const tokensIn = (listing: string): ReadonlyArray<string> =>
  [...listing.matchAll(assignment)].flatMap(([, tokens = ""]) => tokens.split(":"))
