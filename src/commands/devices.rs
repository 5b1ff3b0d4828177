//! `devplace devices`: what this machine has.

use devplace_devices::Device;
use devplace_runtime::{Machine, NO_ADAPTER_HELP};

use crate::arguments::DevicesFormat;
use crate::{Refusal, console};

pub fn devices(format: DevicesFormat) -> Result<(), Refusal> {
    let mut topology = Machine::topology()?;
    if let DevicesFormat::Toml = format {
        return Ok(console::print(&topology.limits_as_toml())?);
    }
    let cpu = Machine::for_topology(&mut topology, None)?.cpu_description();
    let line = |device: &Device| {
        format!("{}  {}\n", device.name.short(), device.adapter.as_ref().unwrap_or(&cpu))
    };
    let mut text: String = topology.devices().iter().map(line).collect();
    if !topology.devices().iter().any(Device::is_accelerator) {
        text += &match Machine::software_adapters().first() {
            Some(name) => {
                format!("\nNo GPU was found. One that you list runs in software, on {name}.\n")
            }
            None => format!("\nNo GPU adapter was found: {NO_ADAPTER_HELP}.\n"),
        };
    }
    Ok(console::print(&text)?)
}
