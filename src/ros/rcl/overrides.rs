//! The parameters given on the command line and in parameter files.

use r2r::ParameterValue;
use r2r_rcl::*;

use super::{Node, Result, check, slice, text};

impl Node {
    /// The values meant for this node, in order, so that a later one wins.
    pub fn parameter_overrides(&self) -> Result<Vec<(String, ParameterValue)>> {
        let (mut table, mut found) = (std::ptr::null_mut(), Vec::new());
        let name: Vec<_> = self.name.split('/').filter(|part| !part.is_empty()).collect();
        // SAFETY: rcl gives null or a table of our own, whose arrays have the lengths that it states.
        unsafe {
            check(rcl_arguments_get_param_overrides(&(*self.context.raw()).global_arguments, &mut table))?;
            let Some(nodes) = table.as_ref() else { return Ok(found) };
            for (&pattern, node) in
                slice(nodes.node_names, nodes.num_nodes).iter().zip(slice(nodes.params, nodes.num_nodes))
            {
                if matches(&text(pattern).split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>(), &name) {
                    let values = slice(node.parameter_values, node.num_params).iter().map(|variant| value(variant));
                    found.extend(
                        slice(node.parameter_names, node.num_params).iter().map(|&name| text(name)).zip(values),
                    );
                }
            }
            rcl_yaml_node_struct_fini(table);
        }
        Ok(found)
    }

    /// The arguments outside `--ros-args`, counting the program's name.
    pub fn plain_argument_count(&self) -> usize {
        // SAFETY: the context is valid.
        unsafe { rcl_arguments_get_count_unparsed(&(*self.context.raw()).global_arguments) }.max(0) as usize
    }
}

/// `*` stands for one part of a name, and `**` for any number.
fn matches(pattern: &[&str], name: &[&str]) -> bool {
    match (pattern, name) {
        ([], _) => name.is_empty(),
        (["**", rest @ ..], _) => (0..=name.len()).any(|skipped| matches(rest, &name[skipped..])),
        ([first, rest @ ..], [part, others @ ..]) => (*first == "*" || first == part) && matches(rest, others),
        (_, []) => false,
    }
}

/// # Safety
///
/// Each pointer of the variant is null or valid.
unsafe fn value(variant: &rcl_variant_t) -> ParameterValue {
    use ParameterValue::*;
    // SAFETY: the caller's promise.
    unsafe {
        None.or_else(|| variant.bool_value.as_ref().map(|&it| Bool(it)))
            .or_else(|| variant.integer_value.as_ref().map(|&it| Integer(it)))
            .or_else(|| variant.double_value.as_ref().map(|&it| Double(it)))
            .or_else(|| (!variant.string_value.is_null()).then(|| String(text(variant.string_value))))
            .or_else(|| variant.byte_array_value.as_ref().map(|it| ByteArray(slice(it.values, it.size).into())))
            .or_else(|| variant.bool_array_value.as_ref().map(|it| BoolArray(slice(it.values, it.size).into())))
            .or_else(|| variant.integer_array_value.as_ref().map(|it| IntegerArray(slice(it.values, it.size).into())))
            .or_else(|| variant.double_array_value.as_ref().map(|it| DoubleArray(slice(it.values, it.size).into())))
            .or_else(|| {
                let texts = variant.string_array_value.as_ref()?;
                Some(StringArray(slice(texts.data, texts.size).iter().map(|&it| text(it)).collect()))
            })
            .unwrap_or(NotSet)
    }
}
