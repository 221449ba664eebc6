// Drives pi for the errands that every host runs.
import { Pi } from "../Pi.ts"

const nameOf = (tool) => (tool === "shell" ? "bash" : tool)

export const openPi = async () => {
  const pi = await Pi.open()
  return {
    directory: pi.directory,
    call: (tool, input): Promise<string> => pi.call(nameOf(tool), input),
    begin: async (tool, input) => void (await pi.send([nameOf(tool), input])),
    cancel: () => pi.abort(),
    kill: () => pi.kill("SIGKILL"),
  }
}
