//! From a call's name to what it does. A name that is not here, or in `order`, is unsupported.

use super::copies::{DEFAULT, DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE};
use super::device::{CONTEXT, check_ordinal, put_text, version};
use super::errors::fault_of;
use super::memory::POOL;
use super::{Code, Error, Reply, Space, put_int, put_word, require};
use crate::{Api, Call, Host, Runtime};
use warpdiff_hal::Fault;

/// A call's stem, less the version of a function whose arguments here are the same in all.
fn name_of(call: &Call) -> &'static str {
    let stem = call.stem();
    ["_v2", "_v3", "_v4", "R0600", "R0000"]
        .iter()
        .find_map(|end| stem.strip_suffix(end))
        .unwrap_or(stem)
}

impl Runtime {
    pub(super) fn dispatch(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault> {
        let name = name_of(call);
        if let Some(value) = self.with_value(name, call, host) {
            return value.map_err(|error| fault_of(call, error));
        }
        let reply = self.without_device(name, call, host).unwrap_or_else(|| {
            self.check_sticky()?;
            let reply = (self.order_call(name, call, host))
                .or_else(|| self.on_memory(name, call, host))
                .or_else(|| self.on_kernels(name, call, host))
                .or_else(|| self.on_settings(name, call, host));
            // The call may have run a kernel that faulted.
            reply.ok_or_else(|| call.unsupported())?.and_then(|()| self.check_sticky())
        });
        self.status(call, reply)
    }

    /// The calls that return something other than their own error code.
    fn with_value(
        &mut self,
        name: &str,
        call: &Call,
        host: &mut dyn Host,
    ) -> Option<Result<u64, Error>> {
        let ([handle], is_driver) = (call.args(), call.library.api == Api::CudaDriver);
        Some(match name {
            "RegisterFatBinary" => Ok(self.register_binary(call)),
            "RegisterFatBinaryEnd" => Ok(0),
            "UnregisterFatBinary" => self.remove_module(handle, host).map(|()| 0),
            "RegisterFunction" => self.register_part(call, false).map(|()| 0),
            "RegisterVar" => self.register_part(call, true).map(|()| 0),
            "RegisterManagedVar" => self.register_managed(call, host).map(|()| 0),
            "InitModule" => self.load_registered(call, handle, host).map(|()| 1),
            "GetStreamDeviceId" => Ok(0),
            "GetLastError" | "ExtGetLastError" => Ok(self.last_error(call, true)),
            "PeekAtLastError" => Ok(self.last_error(call, false)),
            "GetErrorName" if !is_driver => self.error_text(call, true, host),
            "GetErrorString" if !is_driver => self.error_text(call, false, host),
            _ => return None,
        })
    }

    /// The calls that work after a kernel's fault.
    fn without_device(&mut self, name: &str, call: &Call, host: &mut dyn Host) -> Option<Reply> {
        let [first, second, third] = call.args();
        Some(match name {
            "Init" => require(first == 0, Code::InvalidValue),
            "GetErrorName" | "DrvGetErrorName" => self.put_error_text(call, true, host),
            "GetErrorString" | "DrvGetErrorString" => self.put_error_text(call, false, host),
            "DriverGetVersion" | "RuntimeGetVersion" => put_int(host, first, version(call)),
            "GetDeviceCount" | "DeviceGetCount" => put_int(host, first, 1),
            "GetDevice" | "ChooseDevice" | "CtxGetDevice" => put_int(host, first, 0),
            "SetDevice" | "InitDevice" => check_ordinal(first),
            "DeviceGet" => check_ordinal(second).and_then(|()| put_int(host, first, 0)),
            "GetDeviceProperties" => self.device_properties(call, host),
            "DeviceGetAttribute" => self.device_attribute(call, host),
            "DeviceComputeCapability" => self.compute_capability(call, host),
            "DeviceGetName" => (self.device_name().map_err(Error::from))
                .and_then(|name| put_text(call, &name, host)),
            "DeviceGetPCIBusId" => put_text(call, "0000:00:00.0", host),
            "DeviceGetUuid" => {
                check_ordinal(second).and_then(|()| Ok(host.write(first, &[0; 16])?))
            }
            "DeviceTotalMem" => {
                check_ordinal(second).and_then(|()| put_word(host, first, self.board()?.memory))
            }
            "DeviceCanAccessPeer" => {
                check_ordinal(second | third).and_then(|()| put_int(host, first, 0))
            }
            "DeviceEnablePeerAccess" => check_ordinal(first).and(Err(Code::NoPeerAccess.into())),
            "DeviceReset" | "ThreadExit" | "DevicePrimaryCtxReset" => {
                self.reset_device(Some(call), host).map_err(Error::from)
            }
            "PushCallConfiguration" => self.push_configuration(call),
            "PopCallConfiguration" => self.pop_configuration(call, host),
            // A kernel's address on the host serves as its handle too.
            "GetKernel" | "GetFuncBySymbol" => put_word(host, first, second),
            "GetExportTable" => Err(Code::InvalidValue.into()),
            "ProfilerStart" | "ProfilerStop" => Ok(()),
            _ => return None,
        })
    }

    fn on_memory(&mut self, name: &str, call: &Call, host: &mut dyn Host) -> Option<Reply> {
        let ([first, second, _, kind], is_driver) =
            (call.args(), call.library.api == Api::CudaDriver);
        Some(match name {
            "Malloc" | "MemAlloc" | "ExtMallocWithFlags" => self.malloc(call, Space::Device, host),
            "MallocManaged" | "MemAllocManaged" => self.malloc(call, Space::Managed, host),
            "MallocHost" | "HostAlloc" | "HostMalloc" | "MemAllocHost" | "MemHostAlloc" => {
                self.malloc(call, Space::Pinned, host)
            }
            "MallocPitch" | "MemAllocPitch" => self.malloc_pitch(call, host),
            "Malloc3D" => self.malloc_3d(call, host),
            "MallocAsync" | "MemAllocAsync" | "MallocFromPoolAsync" | "MemAllocFromPoolAsync" => {
                self.malloc_async(call, host)
            }
            "Free" | "MemFree" => self.free(call, false, host),
            "FreeHost" | "HostFree" | "MemFreeHost" => self.free(call, true, host),
            "FreeAsync" | "MemFreeAsync" => self.free_async(call, host),
            "HostRegister" | "MemHostRegister" => self.register_host_memory(call, host),
            "HostUnregister" | "MemHostUnregister" => self.unregister_host_memory(call, host),
            "MemGetInfo" => self.memory_info(call, host),
            "MemAdvise" | "MemPrefetchAsync" => self.advise(call),
            "DeviceGetDefaultMemPool" | "DeviceGetMemPool" => {
                check_ordinal(second).and_then(|()| put_word(host, first, POOL))
            }
            "MemPoolCreate" => put_word(host, first, POOL),
            "MemPoolDestroy" | "MemPoolTrimTo" => require(first == POOL, Code::InvalidValue),
            "DeviceSetMemPool" => {
                check_ordinal(first).and(require(second == POOL, Code::InvalidValue))
            }
            "MemPoolSetAttribute" => self.pool_attribute(call, true, host),
            "MemPoolGetAttribute" => self.pool_attribute(call, false, host),

            "PointerGetAttributes" if !is_driver => self.pointer_attributes(call, host),
            "PointerGetAttribute" => self.pointer_attribute(call, host),
            "MemGetAddressRange" => self.address_range(call, host),
            "HostGetDevicePointer" | "MemHostGetDevicePointer" => self.device_pointer(call, host),
            "HostGetFlags" | "MemHostGetFlags" => self.host_flags(call, host),

            "Memcpy" | "MemcpyAsync" if is_driver => self.copy_1d(call, DEFAULT, host),
            "Memcpy" | "MemcpyAsync" | "MemcpyWithStream" => self.copy_1d(call, kind, host),
            "MemcpyHtoD" | "MemcpyHtoDAsync" => self.copy_1d(call, HOST_TO_DEVICE, host),
            "MemcpyDtoH" | "MemcpyDtoHAsync" => self.copy_1d(call, DEVICE_TO_HOST, host),
            "MemcpyDtoD" | "MemcpyDtoDAsync" => self.copy_1d(call, DEVICE_TO_DEVICE, host),
            "MemcpyPeer" | "MemcpyPeerAsync" if !is_driver => self.copy_peer(call, host),
            "Memcpy2D" | "Memcpy2DAsync" if !is_driver => self.copy_2d(call, host),
            "Memcpy2D"
            | "Memcpy2DAsync"
            | "Memcpy2DUnaligned"
            | "MemcpyParam2D"
            | "MemcpyParam2DAsync"
            | "DrvMemcpy2DUnaligned" => self.copy_2d_described(call, host),
            "Memcpy3D" | "Memcpy3DAsync" if !is_driver => self.copy_3d(call, host),
            "MemcpyToSymbol" | "MemcpyToSymbolAsync" => self.copy_symbol(call, 0, host),
            "MemcpyFromSymbol" | "MemcpyFromSymbolAsync" => self.copy_symbol(call, 1, host),
            "GetSymbolAddress" => self.describe_symbol(call, false, host),
            "GetSymbolSize" => self.describe_symbol(call, true, host),

            "Memset" | "MemsetAsync" | "MemsetD8" | "MemsetD8Async" => self.fill_1d(call, 1, host),
            "MemsetD16" | "MemsetD16Async" => self.fill_1d(call, 2, host),
            "MemsetD32" | "MemsetD32Async" => self.fill_1d(call, 4, host),
            "Memset2D" | "Memset2DAsync" | "MemsetD2D8" | "MemsetD2D8Async" => {
                self.fill_2d(call, 1, host)
            }
            "MemsetD2D16" | "MemsetD2D16Async" => self.fill_2d(call, 2, host),
            "MemsetD2D32" | "MemsetD2D32Async" => self.fill_2d(call, 4, host),
            "Memset3D" | "Memset3DAsync" => self.fill_3d(call, host),
            _ => return None,
        })
    }

    fn on_kernels(&mut self, name: &str, call: &Call, host: &mut dyn Host) -> Option<Reply> {
        let ([first, second, _, fourth, fifth, sixth], api) = (call.args(), call.library.api);
        Some(match name {
            "LaunchKernel" if api == Api::CudaDriver => self.launch_function(call, false, host),
            "LaunchCooperativeKernel" if api == Api::CudaDriver => {
                self.launch_function(call, true, host)
            }
            "LaunchKernel" => self.launch_kernel(call, false, host),
            "LaunchCooperativeKernel" => self.launch_kernel(call, true, host),
            "ModuleLaunchKernel" => self.launch_function(call, false, host),
            "ModuleLaunchCooperativeKernel" => self.launch_function(call, true, host),
            "LaunchKernelExC" | "LaunchKernelEx" | "DrvLaunchKernelEx" => {
                self.launch_configured(call, host)
            }
            "ExtLaunchKernel" => self.launch_between_events(call, host),
            // Before ROCm 6 it has only a C++ name.
            _ if name.contains("ExtModuleLaunchKernel") => self.launch_threads(call, host),

            "ModuleLoad" | "LibraryLoadFromFile" => self.load_module(call, true, host),
            "ModuleLoadData" | "ModuleLoadDataEx" | "ModuleLoadFatBinary" | "LibraryLoadData" => {
                self.load_module(call, false, host)
            }
            "ModuleUnload" | "LibraryUnload" => self.remove_module(first, host),
            "ModuleGetFunction" | "LibraryGetKernel" => self.module_function(call, host),
            // With one context, a library is a module and its kernels are functions.
            "LibraryGetModule" | "KernelGetFunction" => put_word(host, first, second),
            "ModuleGetGlobal" | "LibraryGetGlobal" => self.module_variable(call, host),

            "FuncGetAttributes" => self.function_attributes(call, host),
            "FuncGetAttribute" => self.function_attribute(call, host),
            "FuncGetName" => self.function(call, second, host).and_then(|function| {
                let name = host.constant(&function.kernel.lowered);
                put_word(host, first, name)
            }),
            "FuncSetAttribute" | "KernelSetAttributeForDevice" => {
                self.set_function_attribute(call, host)
            }
            "FuncSetCacheConfig" | "FuncSetSharedMemConfig" => {
                self.function(call, first, host).map(drop)
            }
            _ => match name.trim_start_matches("Module").trim_end_matches("WithFlags") {
                "OccupancyMaxActiveBlocksPerMultiprocessor" => self.occupancy(call, host),
                "OccupancyMaxPotentialBlockSize" if api == Api::HipRuntime => {
                    self.best_block(call, [fourth, fifth], host)
                }
                // The driver can ask a function of the program's for each size's shared memory.
                "OccupancyMaxPotentialBlockSize" if fourth == 0 => {
                    self.best_block(call, [fifth, sixth], host)
                }
                _ => return None,
            },
        })
    }

    fn on_settings(&mut self, name: &str, call: &Call, host: &mut dyn Host) -> Option<Reply> {
        let [first, second] = call.args();
        let set = |setting: &mut u64| {
            *setting = first;
            Ok(())
        };
        Some(match name {
            "DeviceSetLimit" | "ThreadSetLimit" | "CtxSetLimit" => self.set_limit(call),
            "DeviceGetLimit" | "ThreadGetLimit" | "CtxGetLimit" => self.limit(call, host),
            "SetDeviceFlags" => set(&mut self.settings.flags),
            "GetDeviceFlags" | "CtxGetFlags" => put_int(host, first, self.device_flags()),
            "DeviceSetCacheConfig" | "ThreadSetCacheConfig" | "CtxSetCacheConfig" => {
                set(&mut self.settings.cache)
            }
            "DeviceGetCacheConfig" | "ThreadGetCacheConfig" | "CtxGetCacheConfig" => {
                put_int(host, first, self.settings.cache)
            }
            "DeviceSetSharedMemConfig" | "CtxResetPersistingL2Cache" => Ok(()),
            // Every GPU here has banks of four bytes.
            "DeviceGetSharedMemConfig" => put_int(host, first, 1),

            "DevicePrimaryCtxRetain" => {
                check_ordinal(second).and_then(|()| put_word(host, first, CONTEXT))
            }
            "CtxCreate" => check_ordinal(call.words.last().copied()?)
                .and_then(|()| put_word(host, first, CONTEXT)),
            "CtxGetCurrent" => put_word(host, first, CONTEXT),
            "CtxPopCurrent" if first != 0 => put_word(host, first, CONTEXT),
            "CtxPopCurrent" => Ok(()),
            "CtxSetCurrent" | "CtxPushCurrent" => {
                require([0, CONTEXT].contains(&first), Code::InvalidValue)
            }
            "DevicePrimaryCtxRelease" => check_ordinal(first),
            "CtxDestroy" => self.wait_for_device(host).map_err(Error::from),
            _ => return None,
        })
    }
}
