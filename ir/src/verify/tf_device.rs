//! The `tf_device` dialect.

use super::compatible::are_compatible;
use super::{Checked, Site, require};
use crate::Attribute;

pub(super) fn check(site: Site, name: &str) -> Checked {
    match name {
        "launch" => {
            site.attribute("device", "a string", Attribute::as_str)?;
            site.plain_body()
        }
        "cluster" => site.plain_body(),
        "cluster_func" => site.callee("func").map(drop),
        "parallel_execute" => parallel_execute(site),
        "replicate" => replicate(site),
        _ => Ok(()),
    }
}

fn parallel_execute(site: Site) -> Checked {
    let Site { module, op, .. } = site;
    require!(op, !op.regions.is_empty(), "needs a region");
    let mut returned = Vec::new();
    for region in &op.regions {
        returned.extend(module.types_of(site.body(region)?.1));
    }
    site.same_count("results", op.results.len(), "its regions return", returned.len())?;
    for (index, (result, returned)) in module.types_of(&op.results).zip(returned).enumerate() {
        require!(op, result == returned, "has {result} as result {index}, but returns {returned}");
    }
    Ok(())
}

fn replicate(site: Site) -> Checked {
    let Site { module, op, .. } = site;
    let (block, returned) = site.body(&op.regions[0])?;
    let replicas = site.attribute("n", "an integer of 2 or more", |n| {
        usize::try_from(n.as_int()?).ok().filter(|&n| n >= 2)
    })?;
    if op.attribute("devices").is_some() {
        let kind = format!("a dictionary of arrays of {replicas} device names");
        site.attribute("devices", &kind, |devices| lists_devices(devices, replicas).then_some(()))?;
    }

    let kind = "the numbers of replicated and packed operands";
    let replicated = site.attribute("operandSegmentSizes", kind, |sizes| {
        let [replicated, packed] = sizes.to_ints()?[..] else { return None };
        let left = op.operands.len().checked_sub(packed.try_into().ok()?)?;
        (left as i64 == replicated).then_some(left)
    })?;
    let (replicated, packed) = op.operands.split_at(replicated);
    let is_whole = replicated.len().is_multiple_of(replicas);
    require!(op, is_whole, "has {} replicated operands for {replicas} replicas", replicated.len());

    let inputs: Vec<_> = replicated.chunks(replicas).chain(packed.chunks(1)).collect();
    site.same_count("inputs", inputs.len(), "its region takes", block.arguments.len())?;
    let expected = returned.len().saturating_mul(replicas);
    site.same_count("results", op.results.len(), "its replicas return", expected)?;
    let outputs = op.results.chunks(replicas).zip(returned);
    for (outside, &inside) in inputs.into_iter().zip(&block.arguments).chain(outputs) {
        let inside = module.type_of(inside);
        for outside in module.types_of(outside) {
            require!(
                op,
                are_compatible(outside, inside),
                "has {outside} for its region's {inside}"
            );
        }
    }
    Ok(())
}

fn lists_devices(devices: &Attribute, replicas: usize) -> bool {
    let Attribute::Dictionary(aliases) = devices else { return false };
    aliases.iter().all(|(_, names)| {
        let names = names.as_array().filter(|names| names.len() == replicas);
        names.is_some_and(|names| names.iter().all(|name| name.as_str().is_some()))
    })
}
