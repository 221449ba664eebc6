// What the peers do on a terminal. The modules load on first use, as ours do.

/** Runs a command to its end with node-pty. */
export const onPty = async ([file = "", ...args]: ReadonlyArray<string>, onData: (data: string) => void) => {
  const terminal = (await import("node-pty")).spawn(file, args, {})
  terminal.onData(onData)
  await new Promise((resolve) => terminal.onExit(resolve))
}

/** The same with xterm, which gives the last screen. */
export const screenOf = async (argv: ReadonlyArray<string>, onData?: (data: string) => void): Promise<string> => {
  const emulator = new (await import("@xterm/headless")).default.Terminal({ allowProposedApi: true })
  await onPty(argv, (data) => (emulator.write(data), onData?.(data)))
  await new Promise<void>((resolve) => emulator.write("", resolve))
  const { active } = emulator.buffer
  return Array.from({ length: 24 }, (_, row) => active.getLine(active.baseY + row)?.translateToString(true)).join("\n")
}

/** The same, with the timed frames. */
export const captureOf = async (argv: ReadonlyArray<string>): Promise<object> => {
  const frames: Array<object> = []
  return { screen: await screenOf(argv, (data) => frames.push({ at: performance.now(), data })), frames }
}
