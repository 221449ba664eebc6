// These modules are not installed: pi's loader supplies them.
declare module "@earendil-works/pi-coding-agent" {
  export const { createBashToolDefinition, getShellConfig, SettingsManager }: import("./host.ts").PiLibrary
}

declare module "@earendil-works/pi-tui" {
  export const { Input, Text }: import("./host.ts").PiLibrary
}
