//! ROS messages whose types are loaded at run time.
//!
//! A [`Message`] owns the C struct that rcl reads and writes. A [`Path`] is a place in it, resolved to offsets at load.
#![allow(unsafe_code)]

mod constants;
mod path;
mod read;
mod text;
mod types;
mod write;

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

pub use path::Path;
use r2r::WrappedTypesupport;
use r2r_rcl::rosidl_runtime_c__message_initialization::ROSIDL_RUNTIME_C_MSG_INIT_ALL;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
pub use types::{ActionType, MessageType, ServiceType, Shape};

use crate::monitor::wire::Stamp;

/// An initialised message.
pub struct Message {
    message_type: &'static MessageType,
    data: NonNull<u8>,
}

// SAFETY: it owns its struct and all that the struct points to, and changes them only through `&mut`.
unsafe impl Send for Message {}
// SAFETY: as for `Send`.
unsafe impl Sync for Message {}

fn layout(message_type: &MessageType) -> Layout {
    Layout::from_size_align(message_type.size.max(1), 16).expect("a C struct's size is a valid size")
}

impl Message {
    /// A message with its type's defaults.
    pub fn new(message_type: &'static MessageType) -> Self {
        let layout = layout(message_type);
        // SAFETY: the size is not zero, and the memory is big and aligned enough for the struct.
        unsafe {
            let data = NonNull::new(alloc::alloc_zeroed(layout)).unwrap_or_else(|| alloc::handle_alloc_error(layout));
            (message_type.init)(data.as_ptr().cast(), ROSIDL_RUNTIME_C_MSG_INIT_ALL);
            Self { message_type, data }
        }
    }

    pub fn message_type(&self) -> &'static MessageType {
        self.message_type
    }

    /// The struct, for rcl to read. Panics unless it has the type that is expected.
    pub(super) fn raw(&self, expected: &MessageType) -> *const c_void {
        assert!(std::ptr::eq(self.message_type, expected), "a {} is not a {}", self.message_type.name, expected.name);
        self.data.as_ptr().cast()
    }

    /// Like [`Self::raw`], for writing.
    pub(super) fn raw_mut(&mut self, expected: &MessageType) -> *mut c_void {
        self.raw(expected).cast_mut()
    }

    fn assert_is<T: WrappedTypesupport>(&self) {
        let is_same = self.message_type.support().is_ok_and(|support| std::ptr::eq(support, T::get_ts()));
        assert!(is_same, "the {} on AMENT_PREFIX_PATH is not the one that was linked", self.message_type.name);
    }

    /// From one of r2r's generated types, which must be `message_type`.
    pub fn from_typed<T: WrappedTypesupport>(message_type: &'static MessageType, typed: &T) -> Self {
        let message = Self::new(message_type);
        message.assert_is::<T>();
        // SAFETY: the same type support means the same struct, and nothing else refers to it yet.
        typed.copy_to_native(unsafe { message.data.cast().as_mut() });
        message
    }

    /// As one of r2r's generated types, which must be its own.
    pub fn to_typed<T: WrappedTypesupport>(&self) -> T {
        self.assert_is::<T>();
        // SAFETY: the same type support means the same struct.
        T::from_native(unsafe { self.data.cast().as_ref() })
    }

    /// From a struct with the same field names.
    pub fn from_plain(message_type: &'static MessageType, plain: &impl Serialize) -> Result<Self, String> {
        fn replace_nul(json: &mut Json) {
            match json {
                Json::String(text) if text.contains('\0') => *text = text.replace('\0', "\\0"),
                Json::Array(items) => items.iter_mut().for_each(replace_nul),
                Json::Object(entries) => entries.values_mut().for_each(replace_nul),
                _ => {}
            }
        }
        let mut json = serde_json::to_value(plain).map_err(|error| error.to_string())?;
        replace_nul(&mut json);
        let mut message = Self::new(message_type);
        message.write(&Path::root(message_type), &json.into(), Stamp::default())?;
        Ok(message)
    }

    /// As a struct with the same field names.
    pub fn to_plain<T: DeserializeOwned>(self: &Arc<Self>) -> Result<T, String> {
        let whole = self.read(&Path::root(self.message_type), &[]).map_err(|error| error.to_string())?;
        serde_json::from_value(whole.to_json()).map_err(|error| error.to_string())
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout and initialised as this type.
        unsafe {
            (self.message_type.fini)(self.data.as_ptr().cast());
            alloc::dealloc(self.data.as_ptr(), layout(self.message_type));
        }
    }
}
