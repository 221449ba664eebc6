// What a child of the host's would inherit at this moment, and a child of the helper's would not.
import { readProc } from "../procfs.ts"

export interface Host {
  readonly umask: number
  /** Its users, groups and capabilities. A helper must not outlast these, or jobs would keep what the host gave up. */
  readonly identity: string
}

const credentials = /^(?:Uid|Gid|Groups|Cap\w+|NoNewPrivs):.*/gm

/** `process.umask()` would set the mask to 0 for a moment, under the feet of threads that are creating files. */
export const readHost = (): Host => {
  const status = readProc("self/status") ?? ""
  const umask = /^Umask:\s*(\d+)/m.exec(status)?.[1]
  return {
    umask: umask === undefined ? process.umask() : Number.parseInt(umask, 8),
    identity: String(status.match(credentials)),
  }
}
