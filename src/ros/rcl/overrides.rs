//! The parameters given on the command line and in parameter files.

use r2r::ParameterValue;
use r2r_rcl::*;

use super::{Node, Result, c_string, check, slice, text};

impl Node {
    /// The values meant for this node, in order, so that a later one wins.
    ///
    /// Each argument is read by itself. Read together, sections of one name are merged, and a file could then beat a
    /// `-p` that follows it.
    pub fn parameter_overrides(&self) -> Result<Vec<(String, ParameterValue)>> {
        let name: Vec<_> = self.name.split('/').filter(|part| !part.is_empty()).collect();
        let sources = self.arguments.windows(2).filter(|pair| matches!(&*pair[0], "-p" | "--param" | "--params-file"));
        let mut found = Vec::new();
        for pair in sources {
            let words = [c"--ros-args".into(), c_string(&pair[0])?, c_string(&pair[1])?];
            let pointers = words.each_ref().map(|word| word.as_ptr());
            // SAFETY: the words outlive the parse, and each structure is read after rcl has filled it, then freed.
            unsafe {
                let (mut parsed, mut table) = (rcl_get_zero_initialized_arguments(), std::ptr::null_mut());
                check(rcl_parse_arguments(3, pointers.as_ptr(), rcutils_get_default_allocator(), &mut parsed))?;
                let copied = check(rcl_arguments_get_param_overrides(&parsed, &mut table));
                rcl_arguments_fini(&mut parsed);
                if let Some(sections) = copied.map(|()| table.as_ref())? {
                    found.extend(values_for(&name, sections));
                    rcl_yaml_node_struct_fini(table);
                }
            }
        }
        Ok(found)
    }

    /// The arguments outside `--ros-args`, counting the program's name.
    pub fn plain_argument_count(&self) -> usize {
        // SAFETY: the context is valid.
        unsafe { rcl_arguments_get_count_unparsed(&(*self.context.raw()).global_arguments) }.max(0) as usize
    }
}

/// # Safety
///
/// The table's arrays have the lengths that it states.
unsafe fn values_for(name: &[&str], table: &rcl_params_t) -> Vec<(String, ParameterValue)> {
    let mut found = Vec::new();
    // SAFETY: the caller's promise.
    unsafe {
        for (&pattern, node) in
            slice(table.node_names, table.num_nodes).iter().zip(slice(table.params, table.num_nodes))
        {
            if matches(&text(pattern).split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>(), name) {
                let values = slice(node.parameter_values, node.num_params).iter().map(|variant| value(variant));
                found.extend(slice(node.parameter_names, node.num_params).iter().map(|&name| text(name)).zip(values));
            }
        }
    }
    found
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
