// CPU quotas, in the forms that kernels and container runtimes give them.
#include "base/machine.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace weft {
namespace {

class CpuQuota : public testing::Test {
protected:
    void TearDown() override { std::filesystem::remove_all(root); }

    void write(const std::string &path, const char *text) const {
        std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
        std::ofstream(root + path) << text;
    }

    void limit_version_1(const std::string &group, const char *quota) const {
        write("/sys/fs/cgroup/cpu" + group + "/cpu.cfs_quota_us", quota);
        write("/sys/fs/cgroup/cpu" + group + "/cpu.cfs_period_us", "100000\n");
    }

    size_t quota_for(const char *groups) const {
        write("/proc/self/cgroup", groups);
        return cpu_quota(root);
    }

    const std::string root = testing::TempDir() + "weft-quota-" + std::to_string(getpid());
};

TEST_F(CpuQuota, IsFoundWhereverCpuStandsAmongTheControllers) {
    limit_version_1("/job", "300000\n");
    for (const char *groups :
         {"4:cpu:/job\n", "4:cpu,cpuacct:/job\n", "5:memory:/\n4:cpuacct,cpu:/job\n0::/\n"}) {
        EXPECT_EQ(quota_for(groups), 3U) << groups;
    }
}

TEST_F(CpuQuota, IsNotTakenFromAnotherControllersGroup) {
    limit_version_1("/job", "300000\n");
    limit_version_1("/a:cpu:/job", "300000\n");
    EXPECT_EQ(quota_for("3:cpuset:/job\n2:cpuacct:/job\n5:memory:/a:cpu:/job\n1:cpu:/\n"), SIZE_MAX);
}

TEST_F(CpuQuota, IsFoundUnderAPathWithColons) {
    limit_version_1("/pod.slice:cri-containerd:1f", "200000\n");
    write("/sys/fs/cgroup/pod.slice:crio:2e/cpu.max", "500000 100000\n");
    EXPECT_EQ(quota_for("4:cpu,cpuacct:/pod.slice:cri-containerd:1f\n"), 2U);
    EXPECT_EQ(quota_for("0::/pod.slice:crio:2e\n"), 5U);
}

TEST_F(CpuQuota, IsTheTightestOnTheWayUp) {
    write("/sys/fs/cgroup/cpu.max", "800000 100000\n");
    write("/sys/fs/cgroup/job/cpu.max", "250000 100000\n");
    write("/sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    EXPECT_EQ(quota_for("0::/job/step\n"), 2U);
    EXPECT_EQ(quota_for("0::/\n"), 8U);
}

} // namespace
} // namespace weft
