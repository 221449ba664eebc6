import { execFile } from "node:child_process"
import { needRoomToSpawn } from "./descriptorLimit.ts"

/** What the engine asks of the system, so that tests can stand in for it. */
export interface Platform {
  /** `"linux"` reads `/proc`, `"win32"` uses `taskkill`, and every other system uses `ps`. */
  readonly os: NodeJS.Platform
  /** As `process.kill`: a negative pid names a process group, and a refusal is thrown. */
  readonly kill: (pid: number, signal: NodeJS.Signals) => void
  /** Runs a system tool to its end. Rejects if it could not be run, or took too long. */
  readonly run: (program: string, args: ReadonlyArray<string>) => Promise<ToolResult>
}

interface ToolResult {
  readonly exitCode: number
  readonly stdout: string
}

/**
 * The environment of the engine's own tools. System folders come first on the PATH, the locale is C and times are UTC.
 */
export const toolEnv = (): Record<string, string> => ({
  PATH: ["/usr/bin", "/bin", "/usr/sbin", "/sbin", ...(process.env.PATH?.split(":") ?? [])]
    .filter((folder) => folder.startsWith("/"))
    .join(":"),
  LC_ALL: "C",
  TZ: "UTC0",
})

const run: Platform["run"] = (program, args) =>
  new Promise((resolve, reject) => {
    const env = process.platform === "win32" ? process.env : toolEnv()
    const options = { env, timeout: 5000, killSignal: "SIGKILL", maxBuffer: 64 << 20, windowsHide: true } as const
    needRoomToSpawn(["pipe", "pipe", "pipe"])
    execFile(program, args, options, (error, stdout) => {
      if (error === null) resolve({ exitCode: 0, stdout })
      else if (typeof error.code === "number") resolve({ exitCode: error.code, stdout })
      else reject(error)
    })
  })

/** The system that we run on. */
export const hostPlatform: Platform = {
  os: process.platform,
  kill: (pid, signal) => void process.kill(pid, signal),
  run,
}
