//! What a real GPU's driver must offer. [`device`] runs modules on it, alike for both vendors.

mod device;

pub(crate) use device::Gpu;

use std::ffi::CStr;
use std::path::PathBuf;
use warpdiff_hal::PackedLaunch;
use warpdiff_hal::arena::PageLock;

/// The status codes that are told apart. CUDA and HIP number them alike.
pub(crate) mod status {
    pub const INVALID_VALUE: u32 = 1;
    pub const OUT_OF_MEMORY: u32 = 2;
    pub const INVALID_CONFIGURATION: u32 = 9;
    pub const NO_DEVICE: u32 = 100;
    pub const ILLEGAL_ADDRESS: u32 = 700;
    pub const OUT_OF_RESOURCES: u32 = 701;
    pub const LAUNCH_TIMEOUT: u32 = 702;
    pub const LAUNCH_FAILURE: u32 = 719;
}

/// What to do about a bad access, of which a GPU gives neither the line nor the buffer.
pub const BAD_ACCESS_HELP: &str = "the cpu and sim backends can say more about a bad access";

/// A failed call of a driver.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{description} ({name})")]
pub(crate) struct DriverError {
    pub code: u32,
    /// `CUDA_ERROR_ILLEGAL_ADDRESS`.
    pub name: String,
    pub description: String,
}

impl DriverError {
    /// The texts are the driver's own, which it may lack for a code that it does not know.
    pub fn new(code: u32, name: Option<String>, description: Option<String>) -> Self {
        let name = name.unwrap_or_else(|| format!("status {code}"));
        Self { code, name, description: description.unwrap_or_else(|| "an error".to_owned()) }
    }
}

/// Bytes of device memory: an allocation, or a module's variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeviceRange {
    pub address: u64,
    pub size: usize,
}

/// An open GPU. Its owning types release what they hold when they are dropped.
pub(crate) trait Driver: 'static {
    type Memory: AsRef<DeviceRange>;
    type Module;
    /// Valid while its module is loaded.
    type Function;
    type Event;

    /// What to do about an image that does not load.
    const LOAD_ADVICE: &str;

    fn allocate(&self, size: usize) -> Result<Self::Memory, DriverError>;
    /// Lets the GPU copy to and from `pages` directly, which is several times as fast.
    ///
    /// # Safety
    /// The pages must stay mapped until the lock is dropped.
    unsafe fn lock_pages(&self, _pages: &mut [u8]) -> Option<PageLock> {
        None
    }
    /// Copies as many bytes as both sides have.
    fn upload(&self, to: DeviceRange, bytes: &[u8]) -> Result<(), DriverError>;
    /// The same, perhaps while launches are being queued behind it.
    ///
    /// # Safety
    /// `bytes` must stay as they are until the device has been waited for.
    unsafe fn queue_upload(&self, to: DeviceRange, bytes: &[u8]) -> Result<(), DriverError> {
        self.upload(to, bytes)
    }
    /// Copies as many bytes as both sides have.
    fn download(&self, from: DeviceRange, bytes: &mut [u8]) -> Result<(), DriverError>;
    fn load(&self, image: &[u8]) -> Result<Self::Module, DriverError>;
    /// A kernel, allowed all the shared memory that the device has.
    fn function(&self, module: &Self::Module, name: &CStr) -> Result<Self::Function, DriverError>;
    fn variable(&self, module: &Self::Module, name: &CStr) -> Result<DeviceRange, DriverError>;
    /// Queues a launch. `arguments` has the bytes of each of the function's parameters.
    fn launch(
        &self,
        function: &Self::Function,
        launch: &PackedLaunch,
        arguments: &mut [Vec<u8>],
    ) -> Result<(), DriverError>;
    /// See [`warpdiff_hal::DeviceMemory::stream`].
    fn stream(&self) -> Result<u64, DriverError>;
    /// Waits for every launch.
    fn synchronize(&self) -> Result<(), DriverError>;
    /// Queues a reading of the device's clock.
    fn mark(&self) -> Result<Self::Event, DriverError>;
    /// The milliseconds between two marks that the device has passed.
    fn elapsed(&self, start: &Self::Event, end: &Self::Event) -> Result<f32, DriverError>;
}

/// A device's name, and the library that stands in for its vendor's, if one does.
pub(crate) fn through(device: String, substitute: Option<PathBuf>) -> String {
    match substitute {
        Some(library) => format!("{device} through {}", library.display()),
        None => device,
    }
}

/// The first of `variables` that is set so as to hide every GPU, as `NAME=value`.
pub(crate) fn hidden_by(variables: &[&str]) -> Option<String> {
    variables.iter().find_map(|name| {
        let value = std::env::var(name).ok()?;
        hides_all(&value).then(|| format!("{name}={value}"))
    })
}

/// The drivers read the list up to its first entry that is neither an index nor a UUID.
fn hides_all(list: &str) -> bool {
    let list = list.trim_start();
    !(list.starts_with(|c: char| c.is_ascii_digit())
        || ["GPU-", "MIG-"].iter().any(|uuid| list.starts_with(uuid)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_list_hides_every_gpu_unless_it_starts_with_one() {
        for list in ["", " ", "-1", "-1,0", "none", "NoDevFiles"] {
            assert!(hides_all(list), "{list:?}");
        }
        for list in ["0", "2,-1", "GPU-8932f937", "MIG-5c89852c"] {
            assert!(!hides_all(list), "{list:?}");
        }
    }
}
